# Checks and messages: before the first job, at the end of a dry run, and after a failure.
import atexit
from collections import defaultdict

from ckbc.experiments.changes import change_report, changed_settings, short_list
from ckbc.experiments.cost import Job, describe_time
from ckbc.experiments.failures import SbatchErrors, clear_stale_locks, failure_report
from ckbc.experiments.guard import (
    TRAININGS,
    StaleTraining,
    refuse_other_samples,
    refuse_retraining,
    require_gpu,
)


def ckbc_jobs(jobs, *steps):
    """Return the jobs that run one of these steps or, if none is named, any step of ckbc.

    In a `module` our rules may have other names, and are mixed with the caller's.
    """
    jobs = (job for job in jobs if job.rule.module_globals is globals() and job.params.get("step"))
    return [job for job in jobs if not steps or job.params.step in steps]


def pending(*steps):
    # A dry run marks its jobs as finished.
    return ckbc_jobs(workflow.dag.needrun_jobs(exclude_finished=False), *steps)


def pending_model_jobs():
    return [
        Job(job.params.step, job.wildcards_dict) for job in pending() if "gpu" in job.rule.resources
    ]


# ---- What has changed -----------------------------------------------------------------------------


def recorded_params(job):
    return next(filter(None, map(workflow.persistence.params, job.output)), [])


def changed_code(job):
    """Return the source files that have changed since a pending job last made its outputs."""
    recorded = workflow.dag.needrun(job) and recorded_params(job)
    if recorded and repr(job.params.code) not in recorded:
        return history.changed_files(job.params.code, recorded) or ["ckbc's code"]
    return (
        ["the rules' command"] if recorded and any(workflow.persistence.code_changed(job)) else []
    )


def stale_trainings():
    """Yield the finished trainings that changed code would redo."""
    dag = workflow.dag
    for job in pending(*TRAININGS):
        if os.path.exists(job.output[-1]) and not dag.reason(job).forced:
            # If the weights were deleted, a change in a later step retrains the model too.
            users = ckbc_jobs(dag.depending[job])
            related = [*ckbc_jobs(dag.bfs(dag.dependencies, job)), *users]
            if files := {file for other in related for file in changed_code(other)}:
                variants = ["critic"]
                if "variant" in job.wildcards_dict:
                    variants = [user.wildcards_dict.get("variant") for user in (job, *users)]
                yield StaleTraining(os.path.dirname(job.output.model), variants, files)


def print_changes():
    rules_by_change = defaultdict(set)
    for job in pending():
        reason = workflow.dag.reason(job)
        # Drawing is quick, and its settings are a digest, which would tell the user nothing.
        drawn = job.params.step == "write_report" or "target" in job.wildcards_dict
        if (reason.params_changed or reason.code_changed) and not drawn:
            changes = changed_settings(job.params.settings, recorded_params(job))
            if files := changed_code(job):
                changes.append(f"{short_list(files)} changed")
            for change in changes:
                rules_by_change[change].add(job.rule.name)
    if rules_by_change:
        print(change_report(rules_by_change), file=sys.stderr)


# ---- Handlers -------------------------------------------------------------------------------------

sbatch_errors = SbatchErrors()


def refuse_to_replace_runs():
    scored = ckbc_jobs(workflow.dag.jobs, "record_run")
    refuse_other_samples(plan, paths, (run_named(job.wildcards_dict) for job in scored))
    if not workflow.touch:
        refuse_retraining(plan, list(stale_trainings()))


def before_first_job():
    with exit_on_error():
        refuse_to_replace_runs()
        if workflow.local_exec and not workflow.touch:
            require_gpu(plan, pending_model_jobs(), workflow.cores)
    history.save()
    if not workflow.local_exec:
        pause = workflow.remote_execution_settings.seconds_between_status_checks
        for executor in set(map(workflow.scheduler.get_executor, workflow.dag.needrun_jobs())):
            sbatch_errors.watch(executor, pause)


def after_dry_run():
    # There is no graph after a mistake in the config or the targets.
    if not (workflow.dag and workflow.dryrun):
        return
    print_changes()
    if costs := budget.of_jobs(pending_model_jobs()):
        cores = min(plan.config.threads, workflow.resource_settings.cores or math.inf)
        time = describe_time(costs, cores)
        print(f"One after another, the jobs that run a model take {time}.", file=sys.stderr)
    try:
        refuse_to_replace_runs()
    except CkbcError as error:
        print(f"Without -n, this command will stop before its first job. {error}", file=sys.stderr)


def after_failure():
    failed = (
        job for job in workflow.scheduler.failed if ckbc_jobs(job if job.is_group() else [job])
    )
    if logs := [list(map(Path, job.log)) for job in failed]:
        print(failure_report(logs, sbatch_errors.reasons), file=sys.stderr)
        sys.exit(1)


def add_handler(event, handler):
    """Run `handler` after that of the main Snakefile, since Snakemake ignores a module's own."""
    attribute, register = f"_{event}", getattr(workflow, event)

    def append():
        earlier = getattr(workflow, attribute)
        setattr(workflow, attribute, lambda log: (earlier(log), handler()))

    def registering(other):
        earlier = getattr(workflow, attribute)
        register(other)
        if getattr(workflow, attribute) is not earlier:
            append()

    append()
    setattr(workflow, event, registering)


if workflow.is_main_process:
    clear_stale_locks(Path(".snakemake"))
    add_handler("onstart", before_first_job)
    add_handler("onerror", after_failure)
    atexit.register(after_dry_run)  # A dry run has no `onsuccess`.
