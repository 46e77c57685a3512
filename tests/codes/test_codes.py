import numpy as np
import torch

from kgc.budget import Budget
from kgc.codes import describe_codes, train_quantizer


def test_codes_follow_the_clusters_and_rebuild_the_vectors():
    torch.manual_seed(0)
    clusters = torch.arange(320) % 8
    vectors = 5 + torch.randn(8, 16)[clusters] + 0.1 * torch.randn(320, 16)
    quantizer = train_quantizer(vectors, torch.ones(len(vectors)), Budget(), seed=0)
    codes = quantizer.unique_codes(vectors)
    assert all(len(clusters[codes[:, 0] == digit].unique()) == 1 for digit in np.unique(codes[:, 0]))
    report = describe_codes(quantizer, vectors, codes)
    assert report["reconstruction_error"] < 0.02
    assert min(report["codebook_use"]) > 0.5


def test_equal_vectors_get_codes_of_their_own_and_displace_no_other():
    torch.manual_seed(0)
    vectors = torch.cat([torch.randn(100, 16), torch.zeros(300, 16)])
    quantizer = train_quantizer(vectors, torch.ones(len(vectors)), Budget(), seed=0)
    nearest, codes = quantizer.nearest_codes(vectors), quantizer.unique_codes(vectors)
    assert len(np.unique(codes, axis=0)) == 400
    assert describe_codes(quantizer, vectors, codes)["collisions_resolved"] == 400 - len(np.unique(nearest, axis=0))
    assert len(np.unique(codes[101:, :2], axis=0)) == 1  # only their last digits differ
