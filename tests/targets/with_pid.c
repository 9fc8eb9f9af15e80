/* Runs a program under a chosen PID, and waits for it. It needs root.
 * usage: with_pid PID PROGRAM */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    pid_t wanted = (pid_t)strtol(argv[1], NULL, 10);
    struct clone_args request = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &request, sizeof request);
    if (child == 0)
        execv(argv[2], argv + 2);
    if (child <= 0) {
        perror("with_pid");
        return 1;
    }
    return wait(NULL) != child;
}
