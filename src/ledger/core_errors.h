/*
 * core_errors.h
 *	  The wording of the CPU planner's refusals.
 */
#ifndef RESCHED_LEDGER_CORE_ERRORS_H
#define RESCHED_LEDGER_CORE_ERRORS_H

#include "core/core_choice.h"

/* Returns only for CORE_OK. */
extern void report_core_status(CoreStatus status, const CoreRequest *request);

#endif
