/* Frees all that it owns while it makes the runtimes keep what they can. Each argument adds a leak,
 * something more to keep, or an exit status. */
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <dlfcn.h>
#include <iconv.h>
#include <pwd.h>

#include "site.h"

static void *volatile lost;

extern "C" {
SITE void use_runtimes()
{
    time_t now = time(nullptr);

    std::ios_base::sync_with_stdio(false);
    setenv("TIDY", "1", 1);
    printf("%s\n", setlocale(LC_ALL, "C.UTF-8"));
    std::cout << std::string(100, '-') << localtime(&now)->tm_year << std::endl;
    std::thread([] { free(malloc(10)); }).join();
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        puts(error.what());
    }
#ifndef LINKED_STATICALLY
    printf("%s %d\n", getpwuid(0)->pw_name, dlopen("libz.so.1", RTLD_NOW) != nullptr);
#endif
}

SITE void lose_block()
{
    lost = malloc(1000);
}

SITE void lose_through_libc()
{
    lost = strdup("a copy that the program owns");
    lost = fopen("/dev/null", "re");
}
}

int main(int count, char **arguments)
{
    int status = 0;

    use_runtimes();
    for (int i = 1; i < count; i++) {
        if (!strcmp(arguments[i], "block"))
            lose_block();
        else if (!strcmp(arguments[i], "libc"))
            lose_through_libc();
        else if (!strcmp(arguments[i], "convert"))
            iconv_close(iconv_open("UTF-16", "UTF-8"));
        else
            status = 3;
    }
    return status;
}
