#pragma once

#include "clustering/vbx.h"

// What the distances between nearby rows tell of a recording, before any speaker is known.

namespace lingauss {

/// How many consecutive rows hold one independent observation: a window's length over its shift, and at
/// least 1. The squared distance of two windows grows in step with their lag until they share no audio.
double window_overlap(const Windows& windows);

/// The variance of one speaker's rows in each direction, erring low. The model expects 1.
double within_speaker_variance(const Windows& windows, double overlap);

/// For each speaker of `labels`, how many independent rows would fix the speaker's mean as well as its own
/// do.
Vector independent_observations(const Windows& windows, std::span<const Index> labels, double overlap);

}  // namespace lingauss
