/*
 * env.h
 *	  The core's environment inside the server.
 */
#ifndef RESCHED_LEDGER_ENV_H
#define RESCHED_LEDGER_ENV_H

#include "core/env.h"

/* Allocates in CurrentMemoryContext, and is cancelled by the server's interrupts. */
extern const Env server_env;

#endif
