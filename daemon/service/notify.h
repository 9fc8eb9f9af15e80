/* Tells a service manager how the daemon is, by the protocol of sd_notify(3). */
#pragma once

/* Sends lines such as READY=1 to $NOTIFY_SOCKET, if there is one. */
void notify_manager(const char *state);
