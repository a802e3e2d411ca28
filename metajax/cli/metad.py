"""`metajax metad`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from metajax.cli import options, reading, shell, terminal
from metajax.cli.runtime import Cluster
from metajax.defaults import DESIGN, POWER

app = typer.Typer(no_args_is_help=True, help="Measure metacognitive ability from confidence.")

Subjects = Annotated[int, Option(help="In an experiment.")]
DPrime = Annotated[float, Option(help="The group's mean.")]
MRatio = Annotated[float, Option(help="The group's median.")]
Criteria = Annotated[str, Option(help="The confidence criteria's distances from the response's.")]
RatingNoise = Annotated[float, Option(help="The share of ratings that are random.")]
_CRITERIA = ",".join(map("{:g}".format, DESIGN.criteria))


@app.command()
def fit(
    trials: reading.Trials,
    out: options.Out,
    method: Annotated[str, Option(metavar="mle|hierarchical")] = "mle",
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Fit its conditions apart.")
    ] = None,
    formula: options.Formula = None,
    difficulty: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="One M-ratio over its levels. Usual names are found."),
    ] = None,
    pair: Annotated[
        list[str] | None, Option(metavar="STIMULUS=RESPONSE", help="Which response is right.")
    ] = None,
    levels: Annotated[
        str | None, Option("--ratings", metavar="A,B,...", help="From least to most confident.")
    ] = None,
    reverse_scale: Annotated[
        bool | None,
        Option("--reverse-scale/--keep-scale", help="Whether a low number means sure."),
    ] = None,
    bins: Annotated[
        int | None, Option(help="Cut each subject's confidence into quantiles.")
    ] = None,
    edges: Annotated[
        str | None, Option(metavar="A,B,...", help="Cut confidence at these values.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="VALUE", help="A code for a missing answer, such as -1. Repeat for several."
        ),
    ] = None,
    keep_practice: Annotated[
        bool, Option("--keep-practice", help="Ignore a Training column.")
    ] = False,
    rating_rows: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Marks the rows that rate the choice before them."),
    ] = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    response_specific: Annotated[
        bool, Option("--response-specific", help="Also fit each response alone.")
    ] = False,
    reliability: Annotated[
        bool, Option("--reliability", help="Also find each measure's split-half reliability.")
    ] = False,
    sd_ratio: Annotated[float, Option(help="S1's standard deviation over S2's.")] = 1.0,
    padding: Annotated[
        float | None, Option(help="Added to each cell; 1 / (2 x ratings) by default.")
    ] = None,
    subjects: Annotated[Path | None, Option(metavar="FILE", help="Each subject's traits.")] = None,
    covariates: options.Covariates = None,
    prior: Annotated[
        str, Option(metavar="default|sampled|2018", help="On the criteria.")
    ] = "default",
    interval: options.Interval = 0.95,
    draws: options.Draws = 1000,
    arviz: options.Netcdf = False,
    vector: options.Vector = None,
    columns: options.Columns = None,
    where: options.Where = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit meta-d', and compute d', AUROC2 and the other measures."""
    arguments = options.arguments(locals()) | {"trials": reading.sources(trials, out)}
    if rating_rows:
        arguments["rating_rows"] = options.pairs("--rating-rows", rating_rows)
    if arviz and method != "hierarchical":
        raise ValueError("--arviz needs --method hierarchical")
    figures = ["roc", "parameters", "conditions", "posterior", "effects", "check"]
    result = shell.run(
        "metad fit", arguments, out, overwrite, figures=figures, arviz=arviz, vector=vector
    )

    summary, table = result.summary, result.subjects
    report_reading(summary)
    conditions = summary["conditions"]
    each = table.assign(all="all").groupby(conditions or "all", sort=False)
    medians = each[["d_prime", "meta_d", "m_ratio", "auroc2"]].median().assign(subjects=each.size())
    print("Medians:")
    terminal.print_frame(medians.reset_index().rename(columns={"all": ""}).head(20), ".3f")
    print("Status:", ", ".join(f"{count:,} {name}" for name, count in summary["status"].items()))
    terminal.print_group(result.group, result.effects, summary)
    if result.reliability is not None:
        terminal.print_frame(result.reliability.head(20), ".2f")
    terminal.say_where(out)


@app.command()
def simulate(
    out: options.Out,
    n_subjects: Subjects = DESIGN.n_subjects,
    trials: Annotated[int, Option(help="For each subject.")] = DESIGN.trials,
    d_prime: DPrime = DESIGN.d_prime,
    d_prime_sd: float = DESIGN.d_prime_sd,
    m_ratio: MRatio = DESIGN.m_ratio,
    log_m_ratio_sd: float = DESIGN.log_m_ratio_sd,
    criterion: float = DESIGN.criterion,
    criteria: Criteria = _CRITERIA,
    rating_noise: RatingNoise = DESIGN.rating_noise,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Sample an experiment, as a trials.csv that `fit` reads."""
    summary = shell.run("metad simulate", options.arguments(locals()), out, overwrite).summary
    terminal.print_table(
        ["simulated", ""], [[x, f"{summary[x]:,}"] for x in ("subjects", "trials")]
    )
    terminal.say_where(out)


@app.command()
def recover(
    out: options.Out,
    trials: Annotated[
        list[int] | None, Option(help=f"For each subject: {DESIGN.trials}. Repeat it to compare.")
    ] = None,
    experiments: Annotated[int, Option(help="For each number of trials.")] = 10,
    hierarchical: Annotated[
        bool, Option("--hierarchical", help="Also fit by that method.")
    ] = False,
    n_subjects: Subjects = DESIGN.n_subjects,
    d_prime: DPrime = DESIGN.d_prime,
    d_prime_sd: float = DESIGN.d_prime_sd,
    m_ratio: MRatio = DESIGN.m_ratio,
    log_m_ratio_sd: float = DESIGN.log_m_ratio_sd,
    criterion: float = DESIGN.criterion,
    criteria: Criteria = _CRITERIA,
    rating_noise: RatingNoise = DESIGN.rating_noise,
    interval: options.Interval = 0.95,
    vector: options.Vector = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn how many trials it takes to recover meta-d'."""
    arguments, cluster = (
        options.arguments(locals()),
        Cluster(coordinator, processes, process_id, gpus),
    )
    progress = "Experiments", experiments * len(set(trials or [0]))
    result = shell.run(
        "metad recover",
        arguments,
        out,
        overwrite,
        figures=["recovery"],
        progress=progress,
        vector=vector,
        cluster=cluster,
    )
    terminal.print_frame(result.recovery.rename(columns={"correlation": "r"}), ".2f")
    terminal.say_where(out)


@app.command()
def power(
    out: options.Out,
    difference: Annotated[
        float | None, Option(help="In log M-ratio, between two groups. 0.2 is about 20%.")
    ] = None,
    within: Annotated[
        bool, Option("--within", help="The difference is between every subject's two conditions.")
    ] = False,
    correlation: Annotated[
        float, Option(help="Of subjects' log M-ratios in those two conditions.")
    ] = POWER.correlation,
    slope: Annotated[
        float | None, Option(help="Of log M-ratio, for each standard deviation of a trait.")
    ] = None,
    n_subjects: Annotated[
        list[int] | None,
        Option(help=f"Over both groups. Repeat it; {POWER.n_subjects} by default."),
    ] = None,
    trials: Annotated[
        list[int] | None, Option(help=f"In a condition. Repeat it; {POWER.trials} by default.")
    ] = None,
    experiments: Annotated[int, Option(help="For each size.")] = POWER.experiments,
    d_prime: DPrime = DESIGN.d_prime,
    d_prime_sd: float = DESIGN.d_prime_sd,
    m_ratio: MRatio = DESIGN.m_ratio,
    log_m_ratio_sd: float = POWER.log_m_ratio_sd,
    criterion: float = DESIGN.criterion,
    criteria: Criteria = _CRITERIA,
    rating_noise: RatingNoise = DESIGN.rating_noise,
    interval: options.Interval = 0.95,
    vector: options.Vector = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn how often a design finds a difference or a slope in the M-ratio."""
    arguments = options.arguments(locals())
    sizes = len(set(n_subjects or POWER.n_subjects)) * len(set(trials or POWER.trials))
    result = shell.run(
        "metad power",
        arguments,
        out,
        overwrite,
        figures=["power"],
        progress=("Experiments", experiments * sizes),
        vector=vector,
        cluster=Cluster(coordinator, processes, process_id, gpus),
    )
    terminal.print_frame(result.power, ".2f")
    terminal.say_where(out)


def report_reading(summary: dict[str, Any]) -> None:
    values = {why: f": {', '.join(x)}" for why, x in summary["values_left_out"].items()}
    left_out = ", ".join(
        f"{count:,} ({why}{values.get(why, '')})" for why, count in summary["rows_left_out"].items()
    )
    print(f"Rows: {summary['rows']:,}; left out: {left_out or 'none'}")
    reading.say_notes(summary)
    pairs = ", ".join(
        f"{stimulus} -> {response}" for stimulus, response in summary["pairing"].items()
    )
    print(f"Right response to each stimulus, by {summary['paired_by']}: {pairs}")
    for kind, values in list(summary["ratings"].items())[1:]:
        text = f"{values}; see bins.csv" if kind == "bins" else ", ".join(f"{x:g}" for x in values)
        print(f"Rating {kind}: {text}")
    if graded := summary["difficulty"]:
        print(
            f"Difficulty: {graded['column']}, by {graded['rule']} ({', '.join(graded['levels'])})"
        )
    if pooled := summary["pooled_conditions"]:
        print(
            f"Note: accuracy also varies with {', '.join(pooled)}. Pooling difficulties inflates "
            "the M-ratio: see --difficulty and --by"
        )
