#include "process/launch/identity.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = getenv(variable);
    if (!text || !*text || text[strspn(text, "0123456789")])
        return false;
    unsigned long long value = strtoull(text, NULL, 10);
    *id = (uint32_t)value;
    return value < UINT32_MAX; /* to setresuid, all ones means "leave it as root" */
}

static void set_environment(const struct passwd *user)
{
    static const char *const sudo_variables[] = {"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME",
                                                 "SUDO_COMMAND"};
    const char *name = user ? user->pw_name : getenv("SUDO_USER");
    setenv("HOME", user ? user->pw_dir : "/", 1);
    if (name) {
        setenv("USER", name, 1);
        setenv("LOGNAME", name, 1);
    } else {
        unsetenv("USER");
        unsetenv("LOGNAME");
    }
    for (size_t i = 0; i < COUNT_OF(sudo_variables); i++)
        unsetenv(sudo_variables[i]);
}

int identity_become_invoker(struct error *error)
{
    if (geteuid() != 0 || !getenv("SUDO_UID"))
        return 0;
    uid_t uid;
    gid_t gid;
    if (!read_id("SUDO_UID", &uid) || (uid != 0 && !read_id("SUDO_GID", &gid))) {
        error_set(error, -EINVAL, "SUDO_UID and SUDO_GID do not name the user who ran sudo");
        return error_remedy(error, -EINVAL, "correct them, or unset SUDO_UID to launch as root");
    }
    if (uid == 0)
        return 0;

    const struct passwd *user = getpwuid(uid);
    set_environment(user);
    /* initgroups may overwrite `user`. */
    char *name = user ? text_copy(user->pw_name) : NULL;
    bool failed = (name ? initgroups(name, gid) : setgroups(1, &gid)) != 0 ||
                  setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0;
    int cause = errno;
    free(name);
    if (!failed)
        return 0;
    error_set(error, -EPERM, "cannot become user %u, who ran sudo: %s", uid, strerror(cause));
    return error_remedy(error, -EPERM, "unset SUDO_UID to launch as root");
}
