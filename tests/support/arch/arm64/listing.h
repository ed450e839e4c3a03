#pragma once

static inline bool looks_conditional(const char *text)
{
    return strstr(text, "\tb.") || strstr(text, "\tcbz\t") || strstr(text, "\tcbnz\t") ||
           strstr(text, "\ttbz\t") || strstr(text, "\ttbnz\t");
}

static inline bool looks_like_call(const char *text)
{
    return strstr(text, "\tbl\t") || strstr(text, "\tblr\t");
}

static inline bool looks_emulated(const char *text)
{
    bool loads_literal = strstr(text, "\tldr") && !strchr(text, '[');

    return looks_conditional(text) || looks_like_call(text) || loads_literal ||
           strstr(text, "\tb\t") || strstr(text, "\tbr\t") || strstr(text, "\tret\n") ||
           strstr(text, "\tadr");
}
