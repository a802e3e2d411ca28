"""`metajax spe`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from metajax.cli import options, reading, shell, terminal
from metajax.cli.runtime import Cluster

app = typer.Typer(no_args_is_help=True, help="Model how people judge their own performance.")

_MODEL_NAMES = (
    "paper, or any of feedback, temperature, asymmetric, prior, ratings, carry joined by +."
)
Subjects = Annotated[
    Path | None, Option(metavar="FILE", help="Each subject's accuracy, parameters or traits.")
]
Design = Annotated[
    Path | None, Option(metavar="FILE", help="Trials to use in place of the paper's design.")
]
Model = Annotated[str, Option(metavar="NAME", help=_MODEL_NAMES)]
Models = Annotated[
    list[str] | None, Option("--model", metavar="NAME", help=f"Repeat it: {_MODEL_NAMES}")
]
Prior = Annotated[
    tuple[float, float] | None,
    Option(metavar="ALPHA BETA", help="The belief at the start of a block, in place of 6 3."),
]
Values = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter for every subject.")
]
ConfidenceScale = Annotated[
    str | None,
    Option(metavar="GUESSING:CERTAIN", help="Such as 50:100, 1:6 or 0:1; or probability, percent."),
]
RatingScale = Annotated[
    str | None, Option(metavar="LOW:HIGH", help="The ratings that mean 0% and 100% right.")
]
NoFeedback = Annotated[
    bool | None, Option("--no-feedback", help="No trial had any, so there is no such column.")
]
Hierarchical = Annotated[bool, Option("--hierarchical", help="Pool subjects partly, by NUTS.")]
RecordConfidence = Annotated[
    bool, Option("--record-confidence", help="Subjects report it on trials without feedback.")
]


@app.command()
def fit(
    trials: reading.Trials,
    out: options.Out,
    subjects: Subjects = None,
    model: Model = "paper",
    hierarchical: Hierarchical = False,
    pooled: Annotated[bool, Option("--pooled", help="One set of parameters for all.")] = False,
    formula: options.Formula = None,
    covariates: options.Covariates = None,
    prior: Prior = None,
    interval: options.Interval = 0.95,
    draws: options.Draws = 1000,
    arviz: options.Netcdf = False,
    confidence_scale: ConfidenceScale = None,
    rating_scale: RatingScale = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    vector: options.Vector = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a model to task choices or ratings, and draw the behaviour beside the model's."""
    arguments = options.arguments(locals()) | {"trials": reading.sources(trials, out)}
    if arviz and not hierarchical:
        raise ValueError("--arviz needs --hierarchical")
    figures = ["behaviour", "choices", "ratings", "parameters", "effects"]
    result = shell.run(
        "spe fit", arguments, out, overwrite, figures=figures, arviz=arviz, vector=vector
    )
    _show_fit(result, out)


@app.command()
def predict(
    trials: reading.Trials,
    out: options.Out,
    subjects: Subjects = None,
    model: Model = "paper",
    values: Values = None,
    prior: Prior = None,
    confidence_scale: ConfidenceScale = None,
    rating_scale: RatingScale = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    vector: options.Vector = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Give each block's beliefs and choice probability, at parameters that you know."""
    arguments = options.arguments(locals()) | {"trials": reading.sources(trials, out)}
    figures = ["behaviour", "choices", "ratings"]
    _show_fit(
        shell.run("spe predict", arguments, out, overwrite, figures=figures, vector=vector), out
    )


@app.command()
def compare(
    trials: reading.Trials,
    out: options.Out,
    subjects: Subjects = None,
    models: Models = None,
    prior: Prior = None,
    confidence_scale: ConfidenceScale = None,
    rating_scale: RatingScale = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    vector: options.Vector = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Rank models by held-out log-likelihood and BIC."""
    arguments = options.arguments(locals()) | {"trials": reading.sources(trials, out)}
    result = shell.run(
        "spe compare", arguments, out, overwrite, figures=["comparison"], vector=vector
    )
    reading.say_notes(result.summary)
    shown = result.models.drop(columns="log_likelihood")
    terminal.print_frame(shown.rename(columns={"held_out_log_likelihood": "held out"}), ".1f")
    terminal.say_where(out)


@app.command()
def simulate(
    out: options.Out,
    design: Design = None,
    subjects: Subjects = None,
    n_subjects: Annotated[int | None, Option(help="28 by default.")] = None,
    blocks: Annotated[int | None, Option(help="For each subject; the design's by default.")] = None,
    model: Model = "paper",
    values: Values = None,
    prior: Prior = None,
    record_confidence: RecordConfidence = False,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Sample an experiment, as a trials.csv that `fit` reads."""
    summary = shell.run("spe simulate", options.arguments(locals()), out, overwrite).summary
    terminal.print_table(
        ["simulated", ""], [[x, f"{summary[x]:,}"] for x in ("subjects", "blocks", "trials")]
    )
    terminal.say_where(out)


@app.command()
def recover(
    out: options.Out,
    design: Design = None,
    models: Models = None,
    blocks: Annotated[
        list[int] | None, Option(help="For each subject. Repeat it to compare.")
    ] = None,
    n_subjects: Annotated[int, Option(help="In each experiment.")] = 28,
    experiments: Annotated[int, Option(help="For each model and number of blocks.")] = 10,
    hierarchical: Hierarchical = False,
    record_confidence: RecordConfidence = False,
    values: Values = None,
    prior: Prior = None,
    interval: options.Interval = 0.95,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    vector: options.Vector = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn how many blocks a design needs to recover parameters, and to tell models apart."""
    arguments = options.arguments(locals())
    progress = "Experiments", experiments * len(set(models or ["paper"])) * len(set(blocks or [0]))
    result = shell.run(
        "spe recover",
        arguments,
        out,
        overwrite,
        figures=["recovery"],
        progress=progress,
        vector=vector,
        cluster=Cluster(coordinator, processes, process_id, gpus),
    )
    terminal.print_frame(result.recovery.rename(columns={"correlation": "r"}), ".2g")
    if result.confusion is not None:
        terminal.print_frame(result.confusion.rename(columns={"model": "true model"}), ".0%")
    terminal.say_where(out)


@app.command()
def recency(
    table: Annotated[
        list[Path], Argument(help="Trials, or blocks with each quarter's difference.")
    ],
    out: options.Out,
    confidence_scale: ConfidenceScale = None,
    rating_scale: RatingScale = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    no_feedback: NoFeedback = None,
    columns: options.Columns = None,
    where: options.Where = None,
    vector: options.Vector = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Regress task choices on the difference in accuracy in each quarter of a block."""
    arguments = options.arguments(locals()) | {"table": reading.sources(table, out)}
    result = shell.run("spe recency", arguments, out, overwrite, figures=["recency"], vector=vector)
    reading.say_notes(result.summary)
    terminal.print_frame(result.coefficients, ".4f")
    terminal.say_where(out)


def _show_fit(result: Any, out: str) -> None:
    summary = result.summary
    rows = [
        [name.replace("_", " "), f"{summary[name]:,}"]
        for name in ("subjects", "choices", "ratings", "trials_without_response")
    ]
    rows += [["log-likelihood", f"{summary['log_likelihood']:.2f}"]]
    if summary["choices"]:
        rows += [["  of choices by chance", f"{summary['chance_log_likelihood']:.2f}"]]
    rows += [
        [f"status: {status}", f"{count:,}"] for status, count in list(summary["status"].items())[:6]
    ]
    rows += [
        [f"note: {note}", f"{count:,}"]
        for note, count in result.subjects["note"].value_counts().items()
        if note
    ]
    terminal.print_table([f"model {summary['model']}", ""], rows)
    terminal.say_columns(summary)
    reading.say_notes(summary)
    terminal.print_group(result.group, result.effects, summary)
    terminal.say_where(out)
