"""PLINK's genotypes, at two bits a call."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._bridge.cells import Genotypes
from ..._core import Execution, Keys, PlinkReader, VariantMatch
from ..block import Block
from ..layout import first_few
from ..options import ReadOptions
from .packed import packed_layout

#: PLINK's mark for an allele that is not known matches any.
_UNKNOWN_ALLELES = "0 0"


def _report_matches(path: str, names: Sequence[str], matches: Sequence[VariantMatch]) -> None:
    absent, different = (
        [name for name, match in zip(names, matches, strict=True) if match == kind]
        for kind in (VariantMatch.absent, VariantMatch.other_alleles)
    )
    if names and len(absent) + len(different) == len(names):
        raise ValueError(
            f"{path} has none of the variants {first_few(names)} with the same alleles. Variants are matched "
            "by name. Several files are further samples; to join chromosomes, use plink --merge-list"
        )
    if absent:
        message = f"{path} lacks {len(absent):,} of the {len(names):,} variants, which are gaps"
        warnings.warn(f"{message}: {first_few(absent)}", stacklevel=1)
    if different:
        message = (
            f"{path} has other alleles at {len(different):,} of the {len(names):,} variants, which are gaps: "
            f"{first_few(different)}. If they lie on the other strand, A/T and C/G variants may too, unseen; "
            "plink --flip turns them"
        )
        warnings.warn(message, stacklevel=1)


def _sample_names(FID: list[str], IID: list[str]) -> list[str]:
    """PLINK names a sample by both, and joins them with an underscore. One will do where it does not repeat."""
    return IID if len(set(IID)) == len(IID) else list(map("_".join, zip(FID, IID, strict=True)))


def read_plink(path: str, options: ReadOptions) -> Block:
    if options.transpose:
        raise ValueError(f"{path} holds genotypes, which --transpose cannot turn")
    reader = PlinkReader(path)
    beside = {"FID": reader.families.tolist(), "IID": reader.samples.tolist()}
    for flag, name in (("--key-column", options.key_column), (options.label_flag, options.label_column)):
        if name is not None and name not in beside:
            raise ValueError(
                f"{path} has no column {name!r}, which {flag} names. Its columns are FID and IID"
            )
    own_names, own_alleles = reader.variants()
    layout = packed_layout(path, own_names, options)
    known = options.alleles or dict(zip(own_names, own_alleles, strict=True))
    alleles = {name: known.get(name, _UNKNOWN_ALLELES) for name in layout.names}

    unmeasured = set(options.unmeasured)
    measured = [name for name in layout.names if name not in unmeasured]
    _report_matches(path, measured, reader.match(measured, [alleles[name] for name in measured]))
    sought = ["" if name in unmeasured else name for name in layout.names]
    height = len(reader.samples)
    return Block(
        np.empty((height, 0)),
        path,
        given_keys=Keys(beside[options.key_column] if options.key_column else _sample_names(**beside)),
        labels=Keys(beside[options.label_column]) if options.label_column else None,
        layout=replace(layout, alleles=alleles),
        beside=beside,
        packed=Genotypes(reader.read(sought, list(alleles.values()), Execution(1)), height),
    )
