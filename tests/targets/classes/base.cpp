#include "base.h"

Imported::~Imported() = default;

namespace
{
struct Hidden : Imported {
};
} // namespace

Imported *make_hidden()
{
    return new Hidden;
}
