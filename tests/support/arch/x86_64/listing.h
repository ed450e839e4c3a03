#pragma once

static inline bool looks_conditional(const char *text)
{
    return strstr(text, "\tj") && !strstr(text, "\tjmp");
}

static inline bool looks_like_call(const char *text)
{
    return strstr(text, "\tcall");
}

static inline bool looks_emulated(const char *text)
{
    return strstr(text, "\tpush ") || strstr(text, "\tj") || strstr(text, "\tbnd ") ||
           strstr(text, "\tcall ") || strstr(text, "\tnop\n");
}
