/* Runs short children, each from a new copy of this program that is deleted as it ends.
 * usage: fresh_copies      For each number on standard input it runs that many, and says "done". */
#include "busy.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

FRAME void child_work(void)
{
    mix(600000);
}

static void run_copy(int self, long number)
{
    char path[40];
    snprintf(path, sizeof path, "./copy-%ld", number);
    int copy = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);
    if (copy < 0 || sendfile(copy, self, &(off_t){0}, 1 << 30) <= 0 || close(copy) != 0)
        exit(1);
    if (fork() == 0) {
        execl(path, path, "child", NULL);
        _exit(1);
    }
    wait(NULL);
    unlink(path);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        child_work();
        return 0;
    }
    int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    long number = 0;
    say("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); say("done"))
        for (long left = atol(line); left > 0; left--)
            run_copy(self, number++);
    return 0;
}
