/* Watching a service come up. */
#pragma once

#include "launch/launch.h"

int service_check_ports(struct launch *launch, const struct service *old, struct err *err);
int watch_start(struct launch *launch, struct err *err);
int watch_again(struct launch *launch, const struct service *service, struct err *err);
