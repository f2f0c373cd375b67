/*
 * cpu_errors.h
 *	  The wording of the CPU planner's refusals.
 */
#ifndef RESCHED_PLACEMENT_CPU_ERRORS_H
#define RESCHED_PLACEMENT_CPU_ERRORS_H

#include "algo/cpu/choose.h"

/* Returns only for CPU_OK. */
extern void report_cpu_status(CpuStatus status, const CpuPinRequest *request);

#endif
