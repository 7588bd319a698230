"""Print each output's estimated cost, as the table in docs/results/performance.md."""

from benchmarks.workload import PLAN as CPU_PLAN
from ckbc.config.overlays import default_config
from ckbc.config.schema import NO_MODEL
from ckbc.experiments.cells import AnyRun, HarvestRun
from ckbc.experiments.cost import Budget, seconds_for
from ckbc.experiments.plan import Plan
from ckbc.progress import duration


def trains(plan: Plan, run: AnyRun) -> bool:
    if isinstance(run, HarvestRun):
        return plan.harvest_settings(run).tuning.method != "none"
    return run.model != NO_MODEL and plan.settings(run.cell).training.epochs != 0


def cost_table() -> str:
    paper = Plan(default_config())
    targets = {f"`{name}`": [name] for name in paper.config.outputs} | {"all": paper.config.outputs}
    lines = [
        "| Target | `cpu.yaml`: trainings | on 2 cores | `config.yaml`: trainings | on one GPU |",
        "|---|--:|--:|--:|--:|",
    ]
    for label, names in targets.items():
        cells = [label]
        for plan, gpu in ((CPU_PLAN, False), (paper, True)):
            runs = [run for name in names for run in plan.runs(name)]
            critics = set().union(*map(plan.critics, names))
            trainings = len({plan.model_owner(run) for run in runs if trains(plan, run)}) + len(
                critics
            )
            jobs = Budget(plan).of_all(runs, critics)
            cells += [str(trainings), duration(seconds_for(jobs, gpu, cores=2))]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(cost_table())
