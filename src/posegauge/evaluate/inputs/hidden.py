"""Labelled instances that are all but hidden. Nobody is asked to find one, and finding one is no mistake."""

from dataclasses import replace

import numpy as np

from posegauge.evaluate.instances.matching import reaches
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.model.finding import Finding
from posegauge.wording import counted


def without_hidden(run: Run) -> tuple[Run, list[Finding]]:
    """Leave out the hidden labels, and the estimates that belong to them."""
    if run.labels is None or not (is_hidden := run.labels.is_hidden).any():
        return run, []
    seen, tree = run.sightings, Tree(run.labelled.centres, run.groups(run.labelled))
    distances, nearest = tree.nearest(seen.centres, run.groups(seen))
    is_on_hidden = (distances[:, 0] <= reaches(run)[seen.kind]) & is_hidden[nearest[:, 0]]
    text = f"Left out, with their estimates: {counted(int(is_hidden.sum()), 'instance')} under 10 % visible."
    rest = replace(run, estimates=run.estimates.take(~is_on_hidden), labels=run.labels.take(~is_hidden))
    is_emptied = np.isin(np.arange(len(run.frames)), np.setdiff1d(run.labelled.frame, rest.labelled.frame))
    return rest.in_frames(np.flatnonzero(~is_emptied)), [Finding("hidden_instances", text)]
