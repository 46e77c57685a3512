"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

GraphName = Annotated[str, Argument(help="A table or an RDF file, a folder, or a benchmark's name.")]
ModelFolder = Annotated[Path, Argument(help="A folder that `kgc train` wrote.")]
Time = Annotated[str | None, Option(help="A limit on the wall time, such as 90s, 20m or 1h.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The random seed.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Without it, CUDA if there is any.")]
LlmUrl = Annotated[
    list[str] | None, Option(help="A vLLM endpoint; repeat it for replicas. Without it, the model runs in process.")
]
LlmTimeout = Annotated[float, Option(help="Seconds to wait for each of the endpoint's replies.")]
NoLlm = Annotated[bool, Option("--no-llm", help="Answer without the language model.")]
ResultFile = Annotated[
    Path | None, Option("--output", "-o", help="Write to this .csv, .tsv, .xlsx, .jsonl, .parquet or .nt file.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Columns = Annotated[
    str | None, Option(help="The columns of head, relation and tail, by name or number: 1,3,2 or from,=knows,to.")
]
Entities = Annotated[Path | None, Option(help="A table of id, name, description and type.")]
