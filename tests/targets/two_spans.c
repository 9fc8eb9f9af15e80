/* Two spans call one function at 3:1, on one thread. The last call of `heavy` is the slowest, and
 * is slow for a reason of its own. */
#include "busy.h"

#include <flamefold.h>

FRAME static void shared(double seconds)
{
    busy_for(seconds);
    KEEP_FRAME();
}

FRAME static void rare(void)
{
    busy_for(0.12);
    KEEP_FRAME();
}

FRAME static void request(const char *name, double seconds, bool is_last)
{
    FLAMEFOLD_SCOPE_AS(span, name);
    flamefold_add_items(span, 10);
    flamefold_field(span, "user", "<ann>");
    {
        FLAMEFOLD_SCOPE("inner");
        shared(seconds);
    }
    if (is_last) {
        rare();
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    }
}

int main(int count, char **words)
{
    double unit = count > 1 ? strtod(words[1], NULL) : 0.01;
    flamefold_set_metadata("model", "small");
    for (int i = 0; i < 20; i++) {
        request("light", unit, false);
        request("heavy", 3 * unit, i == 19 && count == 1);
    }
    flamefold_span job = flamefold_begin_async("job", 0);
    flamefold_enter(job);
    flamefold_add_timing("elsewhere", 1000);
    flamefold_exit(job);
    flamefold_end(job);
}
