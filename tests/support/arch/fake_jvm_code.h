/* The compiled method of fake_jvm.h, and places in it. */
#pragma once

#include <stdint.h>

#ifdef __aarch64__
#include "tests/support/arch/arm64/fake_jvm_code.h"
#else
#include "tests/support/arch/x86_64/fake_jvm_code.h"
#endif
