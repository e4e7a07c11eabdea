#pragma once

#include "convert.h"
#include "lingauss/estimators.h"

namespace lingauss::r {

/// The model behind a handle, which is an external pointer that keeps the bytes of the model's file.
/// `saveRDS` writes those bytes and clears the address, so the model is read from them again on its next use.
const ModelFile& file_from(SEXP handle);

/// What R shows of a model, with its handle.
cpp11::sexp to_r(ModelFile file);

const EstimatorKind& kind_from(SEXP name);
/// From a named list.
OptionValues options_from(const EstimatorKind& kind, SEXP options);
cpp11::sexp option_to_r(const OptionValue& value);

// What R shows of each kind.
void describe(const LowRankGaussian& model, Fields& fields);
void describe(const Mixture& model, Fields& fields);
void describe(const Imputer& model, Fields& fields);
void describe(const JointBayesian& model, Fields& fields);
void describe(const Verifier& model, Fields& fields);
void describe(const Selection& selection, const Verifier& model, Fields& fields);

}  // namespace lingauss::r
