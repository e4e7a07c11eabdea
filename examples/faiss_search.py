"""Search a gallery with Faiss, and get the model's own log-likelihood ratios back."""

import faiss
import numpy as np

from lingauss import JointBayesian

# Made-up data: 2,000 identities with 4 samples each. Half train the model, and half are enrolled.
random = np.random.default_rng(0)
samples = (2 * random.normal(size=(2000, 1, 32)) + random.normal(size=(2000, 4, 32))).astype(np.float32)
training, enrolled, probes = samples[:1000], samples[1000:, :3], samples[1000:, 3]
model = JointBayesian().fit(training.reshape(-1, 32), np.repeat(np.arange(1000), 4))

# Each identity is a set of 3 samples and each probe a set of 1, and each side is told the other's size.
rows, labels = enrolled.reshape(-1, 32), np.repeat(np.arange(1000), 3)
gallery = model.embed(rows, "enroll", labels, other_count=1, compact=True)
queries = model.embed(probes, "test", other_count=3, compact=True)

index = faiss.IndexFlatIP(gallery.shape[1])
index.add(gallery)
scores, identities = index.search(queries, 5)

own_scores, _ = model.search(rows, probes, k=5, gallery_labels=labels)
np.testing.assert_allclose(scores, own_scores, atol=1e-3)
print(f"The best match is right for {np.mean(identities[:, 0] == np.arange(1000)):.1%} of the probes.")
