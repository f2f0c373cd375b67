/*
 * palloc_allocator.h
 *	  The algorithms's environment inside the server.
 */
#ifndef RESCHED_PALLOC_ALLOCATOR_H
#define RESCHED_PALLOC_ALLOCATOR_H

#include "algo/value/allocator.h"

/* Allocates in CurrentMemoryContext, and is cancelled by the server's interrupts. */
extern const Allocator palloc_allocator;

#endif
