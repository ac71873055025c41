"""The order in which candidates are tried. With the same seed and results, it is the same order again."""

import itertools
import math
import random
from collections.abc import Generator, Sequence
from typing import TypeAlias

from stt_workflows.building.workflow.spec import SearchStrategy
from stt_workflows.extras import require_extra

Picks: TypeAlias = tuple[int, ...]
Sampler: TypeAlias = Generator[Picks, float | None, None]
"""It is sent each candidate's cost, or None for one that failed or missed a goal."""

_TPE_STARTUP_TRIALS = 4


def sampler_for(strategy: SearchStrategy, counts: Sequence[int]) -> Sampler:
    """`counts` is the number of candidates of each choice."""
    if strategy.sampler == "tpe":
        require_extra("search", "optuna", 'The sampler "tpe"')
        return _tpe(counts, strategy.seed)
    return _random(counts, strategy.seed) if strategy.sampler == "random" else _sequential(counts)


def _sequential(counts: Sequence[int]) -> Sampler:
    for picks in itertools.product(*map(range, counts)):  # noqa: UP028  (`yield from` would pass the costs on)
        yield picks


def _random(counts: Sequence[int], seed: int) -> Sampler:
    generator = random.Random(seed)
    seen = set[Picks]()
    while len(seen) < math.prod(counts):
        picks = tuple(generator.randrange(count) for count in counts)
        if picks not in seen:
            seen.add(picks)
            yield picks


def _tpe(counts: Sequence[int], seed: int) -> Sampler:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=_TPE_STARTUP_TRIALS))
    choices = {
        str(index): optuna.distributions.CategoricalDistribution(range(count)) for index, count in enumerate(counts)
    }
    seen = set[Picks]()
    spare = _random(counts, seed)
    while len(seen) < math.prod(counts):
        proposal = study.ask(dict(choices))
        picks = tuple(proposal.params[name] for name in choices)
        study.tell(proposal, state=optuna.trial.TrialState.FAIL)  # what really ran is added below
        if picks in seen:  # TPE returns to its favourite, which has nothing more to tell
            picks = next(each for each in spare if each not in seen)
        seen.add(picks)
        cost = yield picks
        params = dict(zip(choices, picks, strict=True))
        value = math.inf if cost is None else cost
        study.add_trial(optuna.trial.create_trial(params=params, distributions=dict(choices), value=value))
