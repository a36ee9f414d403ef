/* As much of setsid(1), and of the signal options of GNU env(1), as the tests use. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#ifdef TOOL_setsid
int main(int count, char **words) {
    if (count < 2 || setsid() < 0) return 125;
    execvp(words[1], words + 1);
    return 127;
}
#else
int main(int count, char **words) {
    for (; count > 1; count--, words++) {
        if (strcmp(words[1], "--ignore-signal=HUP") == 0) signal(SIGHUP, SIG_IGN);
        else if (strcmp(words[1], "--default-signal") == 0)
            for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
        else break;
    }
    words[0] = "env";
    execv("/usr/bin/env", words);
    return 127;
}
#endif
