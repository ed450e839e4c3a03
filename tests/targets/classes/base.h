/* A class whose vtable is in a library. A program that constructs one gets a copy of that vtable.
 */
#pragma once

struct Imported {
    virtual ~Imported();
};

Imported *make_hidden();
