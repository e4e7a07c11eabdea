"""Joint Bayesian and the verifier, beside Kaldi, Faiss and the machine's floors."""

import os
import shutil
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from floors import floor
from harness import LINGAUSS, benchmark, best_time, in_turns, one_and_two_threads, report, run_command
from threadpoolctl import threadpool_info

import lingauss
from lingauss import _core

WIDTH, IDENTITIES, TRAINING_ROWS = 256, 5994, 1_000_000


def kaldi(program: str) -> str:
    folders = os.pathsep.join([str(Path(__file__).parents[1] / ".tools/kaldi/bin"), os.environ["PATH"]])
    found = shutil.which(program, path=folders)
    if found is None:
        sys.exit(f"{program} is not installed; docs/performance.md says how to get Kaldi")
    return found


def draw_vectors(owners: np.ndarray, seed: int) -> np.ndarray:
    """Embeddings of the identities `owners`, with a falling spectrum and correlated columns."""
    world = np.random.default_rng(0)
    mixing = (np.eye(WIDTH) + world.normal(size=(WIDTH, WIDTH)) / 40).astype(np.float32)
    sources = world.standard_normal((owners.max() + 1, WIDTH), np.float32) * np.geomspace(
        1.5, 0.1, WIDTH, dtype=np.float32
    )
    rows = np.random.default_rng(seed).standard_normal((len(owners), WIDTH), np.float32)
    rows += sources[owners]
    return rows @ mixing


def write_archive(path: Path, owners: np.ndarray) -> list[str]:
    keys = [f"id{10000 + owner}-{row:011x}-{row % 100:05}" for row, owner in enumerate(owners.tolist())]
    if not path.exists():
        with _core.ArchiveWriter(str(path)) as archive:
            for first in range(0, len(keys), 100_000):
                part = slice(first, first + 100_000)
                archive.write(_core.Keys(keys[part]), draw_vectors(owners[part], seed=first + 1))
    return keys


def training_archive(scratch: Path) -> tuple[Path, Path]:
    """A million vectors of identities of uneven sizes, and their utt2spk. spk2utt lies beside them."""
    archive, utt2spk = scratch / "train.ark", scratch / "utt2spk"
    if not utt2spk.exists():
        random = np.random.default_rng(0)
        shares = random.lognormal(sigma=0.7, size=IDENTITIES)
        sizes = 2 + random.multinomial(TRAINING_ROWS - 2 * IDENTITIES, shares / shares.sum())
        keys = write_archive(archive, np.repeat(np.arange(IDENTITIES), sizes))
        groups = (keys[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True))
        (scratch / "spk2utt").write_text("".join(f"{group[0][:7]} {' '.join(group)}\n" for group in groups))
        utt2spk.write_text("".join(f"{key} {key[:7]}\n" for key in keys))
    return archive, utt2spk


def small_model(estimator: type = lingauss.JointBayesian) -> lingauss.JointBayesian | lingauss.Verifier:
    owners = np.repeat(np.arange(1500), 8)
    return estimator().fit(draw_vectors(owners, seed=0), owners)


@cache
def kaldi_plda_seconds(scratch: Path) -> float:
    archive, _ = training_archive(scratch)
    run_command(["cksum", archive])  # So that Kaldi, too, finds it in the cache.
    arguments = [f"ark:{scratch}/spk2utt", f"ark:{archive}", scratch / "plda"]
    return run_command([kaldi("ivector-compute-plda"), *arguments]).seconds


def time_fit(scratch: Path, model: str, repeats: int, peer: str, theirs: float) -> None:
    archive, utt2spk = training_archive(scratch)
    size = archive.stat().st_size
    ours = run_command(
        [*LINGAUSS, "fit", model, archive, "--labels", utt2spk, "-o", scratch / "model"], repeats
    )
    memory = f"peak {ours.peak_bytes / 1e6:.0f} MB, {ours.peak_bytes / size:.2f} of the archive"
    least = floor(TRAINING_ROWS * WIDTH**2 / 2, np.float32, size)
    report(f"fit {model}, 1M × 256", ours.seconds, peer, theirs, memory, least)


@benchmark("fit")
def fit(scratch: Path) -> None:
    time_fit(scratch, "joint-bayesian", 7, "ivector-compute-plda", kaldi_plda_seconds(scratch))


@benchmark("fit-verifier")
def fit_verifier(scratch: Path) -> None:
    plda = kaldi_plda_seconds(scratch)
    archive, utt2spk = training_archive(scratch)
    arguments = ["--dim=200", f"ark:{archive}", f"ark:{utt2spk}", scratch / "lda"]
    lda = run_command([kaldi("ivector-compute-lda"), *arguments]).seconds
    time_fit(scratch, "verifier", 3, "ivector-compute-lda and -plda", lda + plda)


def time_trials(scratch: Path, vectors: int, trials: int) -> None:
    model = small_model()
    model.save(scratch / "model")
    run_command([*LINGAUSS, "export", "kaldi", scratch / "model", "-o", scratch / "exported"])
    archive, listed = scratch / f"{vectors}.ark", scratch / f"{trials}.trials"
    keys = write_archive(archive, np.arange(vectors) // 100)
    if not listed.exists():
        pairs = np.random.default_rng(0).integers(vectors, size=(trials, 2)).tolist()
        listed.write_text("".join(f"{keys[a]} {keys[b]}\n" for a, b in pairs))
    sides = ["--enroll", archive, "--test", archive]
    ours = run_command(
        [*LINGAUSS, "score", scratch / "model", *sides, "--trials", listed, "-o", scratch / "ours"],
        7,
        scratch / "ours",
    )
    arguments = [scratch / "exported/plda", f"ark:{archive}", f"ark:{archive}", listed, scratch / "theirs"]
    theirs = run_command(
        [kaldi("ivector-plda-scoring"), "--normalize-length=false", *arguments], 1, scratch / "theirs"
    )
    first, second = (np.loadtxt(scratch / name, usecols=2, max_rows=100_000) for name in ("ours", "theirs"))
    note = f"peak {ours.peak_bytes / 1e6:.0f} MB; scores agree to {np.max(abs(first - second) / (1 + abs(second))):.0e}"
    moved = sum(path.stat().st_size for path in (archive, listed, scratch / "ours"))
    least = floor(vectors * WIDTH**2 + trials * WIDTH, np.float32, moved)
    work = f"{trials:,} trials over {vectors:,} vectors"
    report(work, ours.seconds, "ivector-plda-scoring", theirs.seconds, note, least)


@benchmark("trials")
def sparse_trials(scratch: Path) -> None:
    time_trials(scratch, 145_000, 580_000)


@benchmark("dense-trials")
def dense_trials(scratch: Path) -> None:
    time_trials(scratch, 10_000, 5_000_000)


@benchmark("eval")
def evaluation(scratch: Path) -> None:
    lines, table = scratch / "scores.txt", scratch / "scores.csv"
    if not table.exists():
        model, archive = scratch / "model", scratch / "2000.ark"
        small_model().save(model)
        write_archive(archive, np.arange(2000) // 100)
        for output in (lines, table):
            run_command([*LINGAUSS, "score", model, "--enroll", archive, "--test", archive, "-o", output])
    as_lines, as_table = (run_command([*LINGAUSS, "eval", path, "--same-key"], 3) for path in (lines, table))
    memory = f"peak {as_table.peak_bytes / 1e6:.0f} MB, and {as_lines.peak_bytes / 1e6:.0f} MB for the lines"
    report("eval, a CSV of 4,000,000 scores", as_table.seconds, "the same as lines", as_lines.seconds, memory)


@benchmark("intervals")
def intervals(scratch: Path) -> None:
    scores, utt2spk = scratch / "labelled.txt", scratch / "labelled.utt2spk"
    if not utt2spk.exists():
        # Half are targets, which gives the ROC the most corners.
        random, count = np.random.default_rng(0), 5_000_000
        pairs, is_target = random.integers(125_000, size=(count, 2)), np.arange(count) % 2
        pairs[1::2, 1] = pairs[1::2, 0] // 100 * 100 + pairs[1::2, 1] % 100
        lines = zip(
            *pairs.T.tolist(), random.normal(8 * is_target - 4, 2.8).tolist(), is_target.tolist(), strict=True
        )
        scores.write_text("".join(f"u{a} u{b} {score:.7g} {label}\n" for a, b, score, label in lines))
        utt2spk.write_text("".join(f"u{key} s{key // 100}\n" for key in range(125_000)))
    plain, ours = (
        run_command([*LINGAUSS, "eval", scores, *flags], 3) for flags in ([], ["--sources", utt2spk])
    )
    work, memory = (
        "eval with intervals, 5,000,000 trials of 1,250 sources",
        f"peak {ours.peak_bytes / 1e6:.0f} MB",
    )
    report(work, ours.seconds, "eval without them", plain.seconds, memory)


@benchmark("matrix")
def matrix(_scratch: Path) -> None:
    enroll, test = (draw_vectors(np.arange(10_000) // 10, seed) for seed in (1, 2))
    for estimator in (lingauss.JointBayesian, lingauss.Verifier):
        model = small_model(estimator)
        seconds, product = in_turns(partial(model.score_matrix, enroll, test), lambda: enroll @ test.T)
        rank = np.count_nonzero(model.between_variances_)
        least = floor(rank * (len(enroll) * len(test) + 2 * enroll.size), np.float32)
        work = f"{estimator.__name__}.score_matrix, 10,000 × 10,000"
        report(work, seconds, "NumPy's product", product, f"rank {rank}", least)


@benchmark("threads")
def threads(_scratch: Path) -> None:
    model, vectors = small_model(), draw_vectors(np.arange(10_000) // 100, seed=1)
    trials = np.random.default_rng(0).integers(len(vectors), size=(5_000_000, 2))
    one, two = one_and_two_threads(
        lambda count: model.set_params(n_threads=count).score_trials(vectors, vectors, trials)
    )
    report("score_trials, 5,000,000 over 10,000 vectors, two threads", two, "one thread", one)


@benchmark("latency")
def latency(scratch: Path) -> None:
    model, rows = small_model(), draw_vectors(np.arange(2), seed=1)
    first, second = rows[:1], rows[1:]
    least = floor(2 * WIDTH**2, np.float32) * (os.cpu_count() or 1)  # One pair runs on one core.
    seconds, _ = best_time(lambda: [model.score_pairs(first, second) for _ in range(2000)], 10)
    report("one pair from Python", seconds / 2000, floor=least)
    program = Path(__file__).parents[1] / "build/cpp/latency"
    if not program.exists():
        sys.exit(f"{program} is not built; ./check builds it")
    model.save(scratch / "model")
    pair, trial = map(float, run_command([program, scratch / "model"]).output.split())
    report("one pair from C++", pair, floor=least)
    report("one trial between prepared sets, from C++", trial)
    seconds = run_command([*LINGAUSS, "info", scratch / "model"], 10).seconds
    report(
        "a command's start-up (`info`)",
        seconds,
        "Python importing NumPy",
        run_command([sys.executable, "-c", "import numpy"], 10).seconds,
    )


@benchmark("many-identities")
def many_identities(_scratch: Path) -> None:
    owners = np.arange(2_000_000) // 2
    X = draw_vectors(owners, seed=1)
    # The scatter of a million differences, and that of a million means.
    least = floor(len(X) * WIDTH**2 / 2)
    for estimator in (lingauss.JointBayesian, lingauss.Verifier):
        seconds, _ = best_time(lambda estimator=estimator: estimator().fit(X, owners), 1)
        work = f"{estimator.__name__}.fit, 1M identities of 2 samples"
        report(work, seconds, floor=least)


@benchmark("search")
def search(_scratch: Path) -> None:
    for row in run_command([sys.executable, __file__]).output.splitlines():
        print(row)


def search_alone() -> None:
    """In a process of its own, so that its peak memory is the search's."""
    import resource

    model = small_model()
    gallery = np.empty((1_000_000, WIDTH), np.float32)
    for first in range(0, len(gallery), 10_000):
        gallery[first : first + 10_000] = draw_vectors(np.arange(10_000), seed=first + 1)
    probes = draw_vectors(np.arange(1000), seed=0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    one_off, (_, found) = best_time(lambda: model.search(gallery, probes))
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    enrolled = model.gallery(gallery)
    seconds, _ = best_time(lambda: enrolled.search(probes))

    # Faiss brings an old OpenBLAS, which falls back on its slowest kernel for a processor newer than itself.
    for pool in threadpool_info():
        if "architecture" in pool:
            os.environ["OPENBLAS_CORETYPE"] = pool["architecture"]
    import faiss

    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    vectors, queries = model.embed(gallery, "enroll", compact=True), model.embed(probes, "test", compact=True)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    theirs, (_, indices) = best_time(lambda: index.search(queries, 10))
    least = floor(len(probes) * len(gallery) * np.count_nonzero(model.between_variances_), np.float32)
    agreement = f"{np.mean(indices == found):.2%} of matches agree; Faiss ran on {', '.join(kernels)}"
    report("Gallery.search, 1,000 probes × 1M", seconds, "Faiss IndexFlatIP", theirs, agreement, least)
    report(
        "search, enrolment included",
        one_off,
        "Faiss IndexFlatIP",
        theirs,
        f"adds {extra / 1e6:.0f} MB to a gallery of {gallery.nbytes / 1e6:,.0f} MB",
    )


if __name__ == "__main__":
    search_alone()
