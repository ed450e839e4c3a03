/* Says where its objects and variables are, and what they should be called. */
#include "base.h"

#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <unistd.h>

namespace app
{
struct Session {
    long id;
};

template <typename T> struct Box {
    virtual ~Box() = default;
};

long table[100];
} // namespace app

struct Left {
    virtual ~Left() = default;
};

struct Right {
    virtual ~Right() = default;
};

struct Both : Left, Right {
};
struct Upper : virtual Left {
};
struct Lower : virtual Left {
};
struct Diamond : Upper, Lower {
};
struct NoFunctions : virtual app::Session {
};

static void say_class(const void *object, const char *name)
{
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it does not know of the vtable pointer.
    printf("class %p %s\n", *static_cast<void *const *>(object), name);
}

static void say_variable(const void *variable, size_t size, const char *name)
{
    printf("variable %p %zu %s\n", variable, size, name);
}

static void remember(const std::string &key)
{
    static const char *cache[3];

    cache[0] = key.c_str();
    say_variable(cache, sizeof(cache), "remember(std::string const&)::cache");
}

/* What a program writes must not pass for a vtable, even if it looks like one. */
static void say_forgery(const void *object)
{
    static const void *forged[3] = {nullptr, nullptr, forged};

    forged[1] = (*static_cast<void *const *const *>(object))[-1];
    printf("forged %p\n", static_cast<void *>(&forged[2]));
}

int main()
{
    struct Local : Left {
    };
    static std::string greeting;
    static const std::string largest(1 << 20, 'x');
    auto shared = std::make_shared<app::Session>();
    std::shared_ptr<app::Session> apart(new app::Session);
    std::unique_ptr<Imported> hidden(make_hidden());
    app::Box<std::map<std::string, int>> box;
    Imported imported;
    Both both;
    Diamond diamond;
    NoFunctions no_functions;
    Local local;

    say_class(&box, "app::Box<std::map<std::string, int>>");
    say_class(&both, "Both");
    say_class(static_cast<Right *>(&both), "-");
    say_class(&diamond, "Diamond");
    say_class(&no_functions, "NoFunctions");
    say_class(&local, "main::Local");
    say_class(&imported, "Imported");
    say_class(hidden.get(), "Hidden");
    say_class(reinterpret_cast<void **>(&shared)[1], "shared_ptr<app::Session>");
    say_class(reinterpret_cast<void **>(&apart)[1], "shared_ptr<app::Session> control block");
    say_forgery(&both);
    say_variable(app::table, sizeof(app::table), "app::table");
    say_variable(&greeting, sizeof(std::string), "main::greeting");
    remember(greeting);
    puts("waiting");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}
