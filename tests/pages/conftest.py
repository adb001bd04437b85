"""Lets a lab's tests try wrong answers, each made by editing the lab's own solution."""

from dataclasses import replace
from functools import cache

import pytest
from rehearsal import read_cells

from gpubook import machine
from gpubook.learn._grade import find, judge


@cache
def solutions(root):
    cells = (cell for lab in root.glob("notebooks/*/*.ipynb") for cell in read_cells(lab))
    return {cell.exercise: cell for cell in cells if "solution" in cell.tags}


@pytest.fixture
def verdict_on(pytestconfig):
    """verdict_on(name, {old: new}) judges the solution with each `old` text replaced by `new`."""

    def verdict_on(name, edits):
        cell, exercise = solutions(pytestconfig.rootpath)[name], find(name)
        source = cell.source
        for old, new in edits.items():
            assert old in source, f"the solution to {name} does not contain {old!r}"
            source = source.replace(old, new)
        if lacks := machine.missing(*cell.needs, *exercise.all_needs()):
            pytest.skip("needs " + " and ".join(lacks))
        return judge(exercise, replace(cell, source=source).answer())

    return verdict_on


@pytest.fixture
def hint_for(verdict_on):
    """hint_for(name, {old: new}) is what the check says of that edit, which it must reject."""

    def hint_for(name, edits):
        verdict = verdict_on(name, edits)
        assert verdict.state == "wrong", verdict.text
        return verdict.text

    return hint_for
