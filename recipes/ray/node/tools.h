/* A node works with the same compiler as its sender, and for the same CPU, or not at all. */
#pragma once

#include "core/op/args.h"
#include "recipes/ray/protocol/order.h"

/* Sets the command's --build-dir to one with which it reads what its sender would. */
bool tools_choose(Args *args, const Order *order, GError **error);

/* Whether it would help to install the order's stock release. */
bool tools_can_install(const Workspace *ws, const Order *order);

/* Makes the command compile for the order's CPU, if it names one. */
bool tools_aim_at_cpu(Args *args, const Order *order, GError **error);
