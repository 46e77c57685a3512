"""Why an answer is offered, in the user's own facts and names."""

from functools import cached_property

from kgc.answers import Fact, Reason
from kgc.graph import Adjacency
from kgc.model import Model
from kgc.refine import PathRules
from kgc.refine.reasons import Edge, Ground, Reasons


class Explainer:
    def __init__(self, model: Model, adjacency: Adjacency) -> None:
        self.model, self.graph, self.adjacency = model, model.split.graph, adjacency

    def __call__(self, entity: int, relation: int, answer: int) -> list[Reason]:
        return [
            Reason(ground.kind, self._text(ground), round(ground.strength, 3), list(map(self._fact, ground.edges)))
            for ground in self._reasons(entity, relation, answer)
        ]

    @cached_property
    def rules(self) -> PathRules:
        learned = self.model.refinement
        return learned.rules if learned else PathRules.mine(self.adjacency, self.model.settings["seed"])

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.adjacency, self.rules)

    def _fact(self, edge: Edge) -> Fact:
        head, relation, tail = edge[::-1] if edge[1] % 2 else edge
        return Fact(
            self.graph.entities.ids[head], self.graph.relations.ids[relation // 2], self.graph.entities.ids[tail]
        )

    def _text(self, ground: Ground) -> str:
        names = self.graph.entities.names
        if ground.pair is None:
            return names[ground.edges[0][0]] + "".join(map(self._step, ground.edges))
        (entity, other), (own, *shared) = ground.pair, ground.edges
        traits = ", ".join(self._step((each, through ^ 1, source)).strip() for source, through, each in shared[::2])
        return f"{names[other]}{self._step(own)}, and is like {names[entity]}: both {traits}"

    def _step(self, edge: Edge) -> str:
        relation, target = self.graph.relations.names[edge[1] // 2], self.graph.entities.names[edge[2]]
        return f" <-[{relation}]- {target}" if edge[1] % 2 else f" -[{relation}]-> {target}"
