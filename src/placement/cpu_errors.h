/*
 * cpu_errors.h
 *	  The wording of the CPU planner's refusals.
 */
#ifndef RESCHED_PLACEMENT_CPU_ERRORS_H
#define RESCHED_PLACEMENT_CPU_ERRORS_H

#include "algo/cpu/choose.h"

/* Returns only for CORE_OK. */
extern void report_core_status(CoreStatus status, const CoreRequest *request);

#endif
