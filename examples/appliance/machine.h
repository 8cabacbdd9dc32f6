/* SPDX-License-Identifier: BSD-3-Clause */
/* What a distribution's start-up scripts would do, for a machine that has only this program. */
#ifndef WEFT_APPLIANCE_MACHINE_H
#define WEFT_APPLIANCE_MACHINE_H

/* Mounts /dev, /proc and /sys, loads the files in /modules, and makes the Soft-RoCE device rxe0 on
 * an interface with no cable. Says why, and exits, if a step fails. */
void machine_set_up(void);

#endif
