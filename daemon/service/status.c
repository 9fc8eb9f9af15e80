#include "daemon/service/status.h"

void service_status_deinit(struct service_status *status)
{
    ARRAY_EACH (target, status->targets) {
        free(target->label);
        free(target->match);
        target_figures_deinit(&target->figures);
    }
    free(status->targets.items);
    free(status->runs_dir);
    free(status->config);
    free(status->url);
    *status = (struct service_status){0};
}
