"""The design in which formulas tie a subject's cells together.

`design.blocks` explains the terms block, unit, pattern, group and slot.
"""

from collections.abc import Mapping

import numpy as np

from ezdiffusion.base.arrays import Array, Ints, Mask
from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Command
from ezdiffusion.data.sample import Sample
from ezdiffusion.design.bases import Basis, Factored, for_levels, require_few
from ezdiffusion.design.blocks import Design, Pattern, Units, unit_matrix, units_of
from ezdiffusion.design.formulas import Formula, Rule, formulas_among
from ezdiffusion.design.grouping import Grouping, WeightedSums
from ezdiffusion.design.matrices import Matrix
from ezdiffusion.models.parameters import Parameter, Table

FEW_LEVELS = 12  # with no more levels than this, groups are no faster than a full matrix


def tied_cells(sample: Sample, table: Table, rules: Mapping[str, Rule], usable: Mask) -> Design:
    """The design in which each subject's usable cells are a block. Each free parameter has a rule."""
    formulas = formulas_among(rules)
    units = units_of(sample, list(formulas.values()))
    matrices = {name: unit_matrix(sample, formula, units) for name, formula in formulas.items()}
    levels = {
        name: sample.group_cells(rule)[units.cell]
        for name, rule in rules.items()
        if isinstance(rule, list)
    }
    condition = _grouping_condition(sample, rules)
    unit_group = sample.group_cells([condition] if condition else [])[units.cell]

    features: list[Array] = [unit_group, *levels.values()]
    for matrix in matrices.values():
        features += [matrix.columns, matrix.entries]
    patterns = []
    identified = {name: np.zeros(len(matrix.names), bool) for name, matrix in matrices.items()}
    for blocks in _batches(_subject_blocks(sample, units, usable), units, features):
        block = blocks[0]  # the others have the same design
        group = _groups_within(unit_group[block])
        factored = {name: Factored(x, block, group, condition) for name, x in matrices.items()}
        bases = {}
        for name in rules:
            if name in formulas:
                identified[name] |= factored[name].added
                bases[name] = _basis(table[name], matrices[name], factored[name], block, group)
            else:
                bases[name] = for_levels(levels[name][block], group)
        patterns.append(_pattern(table, blocks, group, bases, factored))
    if patterns:
        for name, formula in formulas.items():
            _require_identified(name, formula, matrices[name], identified[name])
    return Design(patterns, units.of_trial, units.cell)


def _grouping_condition(sample: Sample, rules: Mapping[str, Rule]) -> str:
    """The condition whose levels become the groups, such as the item; "" if there is none.

    Of the rules' conditions with over `FEW_LEVELS` levels, it has the most levels within subjects.
    """
    named = set()
    for rule in rules.values():
        named.update(rule.columns if isinstance(rule, Formula) else rule)
    many = [x for x in sample.conditions if x in named and sample.cells[x].n_unique() > FEW_LEVELS]
    return max(many, key=lambda x: sample.cells.select("subject", x).n_unique(), default="")


def _subject_blocks(sample: Sample, units: Units, usable: Mask) -> list[Ints]:
    """Each subject's units, in the cells that are usable."""
    kept = np.flatnonzero(usable[units.cell])
    if not len(kept):
        return []
    subject = sample.group_cells(["subject"])[units.cell[kept]]
    return np.split(kept, np.flatnonzero(np.diff(subject)) + 1)


def _batches(blocks: list[Ints], units: Units, features: list[Array]) -> list[Ints]:
    """Put together the blocks whose units agree in every feature, as arrays of blocks by units."""
    if units.predictors:
        # A cell's row is then a mean weighted by its units' sizes, which differ between subjects.
        return [block[None] for block in blocks]
    alike: dict[tuple[bytes, ...], list[Ints]] = {}
    for block in blocks:
        cell_in_block = units.cell[block] - units.cell[block[0]]
        arrays = [cell_in_block, *(feature[block] for feature in features)]
        # An array cannot be a dictionary's key, but its bytes can.
        alike.setdefault(tuple(array.tobytes() for array in arrays), []).append(block)
    return [np.array(batch) for batch in alike.values()]


def _groups_within(labels: Ints) -> Ints | None:
    """Number a block's groups from 0. Gives None if they are too few to make the search faster."""
    present, group = np.unique(labels, return_inverse=True)
    return group if len(present) > FEW_LEVELS else None


def _basis(
    parameter: Parameter, matrix: Matrix, factored: Factored, block: Ints, group: Ints | None
) -> Basis:
    """The columns in which a parameter with a formula is searched.

    If the formula lets each different row of its matrix have any value, the search varies those
    values themselves, so that the parameter's bounds apply to them directly.
    """
    rows = np.hstack([matrix.columns[block], matrix.entries[block]])
    distinct, level = np.unique(rows, axis=0, return_inverse=True)
    if factored.rank == len(distinct):
        return for_levels(level.ravel(), group)
    if parameter.is_squared or not parameter.is_tested:
        raise InputError(
            "no_slope",
            "{name} can only have a value for each level. Write C(x), or a * b.",
            name=parameter.name,
        )
    return factored.basis()


def _pattern(
    table: Table,
    blocks: Ints,
    group: Ints | None,
    bases: dict[str, Basis],
    factored: dict[str, Factored],
) -> Pattern:
    """Join the parameters' bases into one matrix, with all the local slots first."""
    local = np.hstack([basis.local for basis in bases.values()])
    matrix = np.hstack([local, *(basis.shared for basis in bases.values())])
    require_few(matrix.shape[1])
    grouping = Grouping()
    if group is not None and local.size:
        unused = np.ones((group.max() + 1, local.shape[1]), bool)
        unit, slot = np.nonzero(local)
        unused[group[unit], slot] = False
        grouping = Grouping(group, unused)

    parameters = [table.index(name) for name in bases]
    local_parameter = np.repeat(parameters, [basis.local.shape[1] for basis in bases.values()])
    shared_parameter = np.repeat(parameters, [basis.shared.shape[1] for basis in bases.values()])
    parameter_index = np.concatenate([np.tile(local_parameter, grouping.count), shared_parameter])
    parameter_is_direct = np.zeros(len(table), bool)
    parameter_is_direct[parameters] = [basis.direct for basis in bases.values()]
    direct = parameter_is_direct[parameter_index]
    direct[: grouping.unused.size] &= ~grouping.unused.ravel()

    slot_parameter = np.concatenate([local_parameter, shared_parameter])
    terms = []
    sums = []
    for name, of_formula in factored.items():
        terms += [(name, term) for term in of_formula.names]
        own_slots = matrix * (slot_parameter == table.index(name))
        sums.append(of_formula.coefficients(grouping, own_slots))
    return Pattern(
        units=blocks,
        matrix=matrix,
        parameter_index=parameter_index,
        direct=direct,
        terms=terms,
        to_terms=WeightedSums.stacked(sums),
        grouping=grouping,
    )


def _require_identified(parameter: str, formula: Formula, matrix: Matrix, identified: Mask) -> None:
    """Refuse a formula with a column that no subject's cells determine."""
    if not identified.all():
        raise InputError(
            "unidentified_term",
            "In {parameter} {formula}, the term '{term}' cannot be identified: it never varies "
            "within a subject, repeats other terms, or has combinations with no trials. Drop it. "
            "To test a difference between subjects, use {command} with {--between}.",
            parameter=parameter,
            formula=formula,
            term=":".join(matrix.terms[int(identified.argmin())]),
            command=Command("compare"),
        )
