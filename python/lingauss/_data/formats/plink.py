"""PLINK's genotypes, at two bits a call."""

import hashlib
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..._bridge.cells import Genotypes
from ..._core import Execution, Keys, PlinkReader, VariantMatch, expanded
from ..block import Block
from ..layout import Layout, first_few
from ..options import ReadOptions
from .packed import packed_layout

#: PLINK's mark for an allele that is not known matches any.
_UNKNOWN_ALLELES = "0 0"
#: Fewer could be worked out from their digest.
_DIGESTED_CALLS = 256


def _report_matches(path: str, names: Sequence[str], matches: Sequence[VariantMatch]) -> None:
    def those(*kinds: VariantMatch) -> list[str]:
        return [name for name, match in zip(names, matches, strict=True) if match in kinds]

    absent, different = those(VariantMatch.absent), those(VariantMatch.other_alleles)
    if names and len(absent) + len(different) == len(names):
        raise ValueError(
            f"{path} has none of the variants {first_few(names)} with the same alleles. Variants are matched "
            "by name. Several files are further samples; to join chromosomes, use plink --merge-list"
        )
    for problem, found in (("lacks", absent), ("has other alleles at", different)):
        if found:
            message = f"{path} {problem} {len(found):,} of the {len(names):,} variants, which are gaps"
            warnings.warn(f"{message}: {first_few(found)}", stacklevel=1)
    if turned := those(VariantMatch.complemented, VariantMatch.complemented_and_swapped):
        message = (
            f"{path} has {len(turned):,} of the {len(names):,} variants on the other strand, now turned round"
        )
        if unknown := those(VariantMatch.unknown_strand):
            message += (
                f". The strand of its {len(unknown):,} A/T and C/G variants cannot be told, so they are gaps"
            )
        warnings.warn(message, stacklevel=1)


def _on_autosomes(path: str, layout: Layout, others: Collection[str]) -> Layout:
    """Whoever chooses nothing but other variants, such as those of X, means them."""
    kept = [name for name in layout.names if name not in others]
    if not 0 < len(kept) < len(layout.names):
        return layout
    warnings.warn(
        f"{path}: left out {len(layout.names) - len(kept):,} variants, as PLINK does from a PCA: those of sex "
        "chromosomes and mitochondria, and those that a negative position excludes",
        stacklevel=1,
    )
    return packed_layout(path, kept, ReadOptions())


def sample_digests(block: Block) -> list[str]:
    """For each sample: of its FID and IID, of those with its first gaps, and of those with its first calls.

    They tell whether a sample was seen before, and do not spell its name. Other tables' rows have none.
    """
    if not isinstance(block.packed, Genotypes):
        return []
    count = _DIGESTED_CALLS if block.width >= _DIGESTED_CALLS else 0
    first = replace(block.packed, codes=block.packed.codes[: max(count, 1)])
    calls = np.nan_to_num(expanded(first)[:, :count], nan=3).astype(np.uint8)
    return [
        " ".join(
            hashlib.blake2b(
                f"{family} {sample} ".encode(errors="surrogateescape") + more, digest_size=6
            ).hexdigest()
            for more in (b"", (own == 3).tobytes(), own.tobytes())
        )
        for family, sample, own in zip(block.beside["FID"], block.beside["IID"], calls, strict=True)
    ]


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
    if options.autosomes_only and options.columns is None:
        layout = _on_autosomes(path, layout, set(reader.non_autosomal()))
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
