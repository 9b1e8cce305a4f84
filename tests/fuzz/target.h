/* libFuzzer's entry point. A target aborts if a rule of its own does not hold. */
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
