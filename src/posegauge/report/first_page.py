"""The page that is signed, for a reader who knows the cell and nothing of this program."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from posegauge.model.poses import loose_name
from posegauge.model.result import Basis, Outcome
from posegauge.model.spec import ACROSS_Z, EVERY_PART, MVD, SIGNED
from posegauge.model.summaries import EvaluationSummary, PartFigures
from posegauge.model.tolerances import ToleranceFigures
from posegauge.wording import counted, some_of

# What fits on one sheet beside the rest.
_MOST_ROWS = 6
_USUAL_FIELDS = ("customer", "cell", "serial_numbers", "software", "operator", "temperature", "date")
_USUAL_SIGNATURES = ("Tested by", "Accepted by")
_UNITS = {"_c": " (\N{DEGREE SIGN}C)", "_f": " (\N{DEGREE SIGN}F)"}
_AGAINST = {
    Basis.LABELS: "Each pose was compared with one that was supplied as true.",
    Basis.ROBOT: "Each pose was compared with where the robot's own motion says that the part must be.",
    Basis.ROBOT_FITTED: "Each pose was compared with where the robot's own motion says that the part must be.",
    Basis.CARRIER: "The poses were compared only with each other.",
}


@dataclass(frozen=True)
class LimitRow:
    part: str
    outcome: Outcome
    missed: int
    limit: ToleranceFigures


@dataclass(frozen=True)
class FirstPage:
    """`rows` are all the `limits` or, where those are too many, the tightest of the worst parts."""

    fields: dict[str, str]
    signatures: list[str]
    limits: list[LimitRow]
    rows: list[LimitRow]
    checked: list[str]
    unchecked: list[str]


def first_page(summary: EvaluationSummary) -> FirstPage:
    """Results of format 1 have neither margins nor a record."""
    spec = summary["options"]["requirement"].get("spec")
    limits = [
        LimitRow(name, part["verdict"]["outcome"], part["counts"]["missed"], limit)
        for name, part in summary["parts"].items()
        for limit in part.get("tolerances", ())
        if part["pairs"]
    ]
    return FirstPage(
        fields=_fields(spec["record"] if spec else {}),
        signatures=list(spec["signatures"] if spec and spec["signatures"] else _USUAL_SIGNATURES),
        limits=limits,
        rows=limits if len(limits) <= _MOST_ROWS else _tightest(limits),
        checked=list(_checked(summary)),
        unchecked=list(_unchecked(summary, spec["parts"] if spec else {})),
    )


def _fields(record: Mapping[str, str]) -> dict[str, str]:
    """A usual field that the record lacks is left blank, to be filled in by hand."""
    lacking = [name for name in _USUAL_FIELDS if not any(key.lower().startswith(name[:6]) for key in record)]
    fields = {}
    for key, value in {**record, **dict.fromkeys(lacking, "")}.items():
        label = key[:-2] + _UNITS[key[-2:]] if key[-2:] in _UNITS else key
        fields[label[:1].upper() + label[1:].replace("_", " ")] = value
    return fields


def _tightest(limits: list[LimitRow]) -> list[LimitRow]:
    """Each part's tightest limit comes before any part's second."""

    def rank(row: LimitRow) -> tuple[int, float]:
        return list(Outcome).index(row.outcome), (row.limit["margin"] or 0) / (row.limit["limit"] or 1)

    ranked = sorted(limits, key=rank)
    tightest = {row.part: row for row in reversed(ranked)}
    chosen = sorted(ranked, key=lambda row: row is not tightest[row.part])[:_MOST_ROWS]
    return sorted(chosen, key=lambda row: (rank(tightest[row.part]), row.part, rank(row)))


def _effects(summary: EvaluationSummary) -> set[str]:
    return {limit["effect"] for limit in summary["verdict"].get("limits", ())}


def _checked(summary: EvaluationSummary) -> Iterator[str]:
    instances, trials = summary["overall"]["instances"], summary["verdict"]["trials"]
    yield f"{counted(instances, 'part')} in {counted(summary['frames'], 'capture')}, at {counted(trials, 'position')}."
    yield _AGAINST.get(summary["basis"], "Each pose was compared with a measurement of the part in the images.")
    yield "A part that was missed, or outranked by a false find, counts as a failure."
    if summary["format"] > 1 and not summary["is_lower_bound"]:
        if not _effects(summary) & {"hides_bias", "assumed"}:
            yield "A constant offset in the part, by poses that were measured independently."
        if summary["basis"] not in (Basis.LABELS, Basis.IMAGES):
            yield "The errors include those of the robot and of the camera's calibration to it."


def _unchecked(summary: EvaluationSummary, specified: Mapping[str, object]) -> Iterator[str]:
    effects = _effects(summary)
    if summary["is_lower_bound"]:
        yield "Errors that all poses share. The true errors may be larger, and the margins smaller."
    if "hides_bias" in effects or summary["format"] == 1:
        yield "A constant offset or flip in the part, which the robot's motion cannot show."
    elif "assumed" in effects:
        yield "A constant offset in the part. It is taken to cancel, because grasps are taught through this camera."
    if summary["basis"] == Basis.LABELS:
        yield "The accuracy of the poses that were supplied as true."
    if (
        "prevents_pass" in effects
        and summary["basis"] != Basis.LABELS
        and set(summary["parts"]) - set(summary["options"]["expect"])
    ):
        yield "Whether some part was never found at all, since the number of parts was not given."
    present = {loose_name(name) for name, part in summary["parts"].items() if part["pairs"]}
    if absent := [name for name in specified if name != EVERY_PART and loose_name(name) not in present]:
        yield f"Parts of the spec that were not in this run: {some_of(absent, 4)}."
    if free := [f"{name} ({keys})" for name, part in summary["parts"].items() if (keys := _unlimited(part))]:
        yield f"Directions without a limit: {some_of(free, 3)}."
    yield "Other parts, positions, lighting and temperatures than those recorded, and the grasp itself."


def _unlimited(part: PartFigures) -> str:
    stated = {limit["key"] for limit in part.get("tolerances", ())}
    if not stated or MVD in stated:
        return ""
    covered = stated | {component for key in stated for component in ACROSS_Z.get(key, ())}
    names = (key.partition("_")[0] for key in SIGNED if key not in covered)
    return ", ".join(name.replace("r", "turn about ") for name in names)
