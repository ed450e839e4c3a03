/* glibc's record of a thread, `struct pthread`, whose address is what pthread_self gives. */
#pragma once

#include "base/base.h"

/* The ABI has two orders. In one, static TLS comes first and the thread pointer is the record's
 * address. In the other, the record comes first, then the thread pointer, and then static TLS. */
extern const bool tls_follows_thread_record;

/* No C library's record is larger, with room for glibc's spare static TLS. Two threads' records are
 * farther apart than this, since one of them has its stack or its TLS in between. */
#define THREAD_RECORD_BYTES 4096
/* What tells a record lies within this many bytes of the head of its thread's robust list. */
#define THREAD_SIGNATURE_REACH 1024

/* The address of the last record that these words show, which were read at `address`; or 0. */
uint64_t thread_record_among(const uint64_t *words, size_t count, uint64_t address);
/* Where the record has its thread's id. */
uint64_t thread_id_address(uint64_t record);
