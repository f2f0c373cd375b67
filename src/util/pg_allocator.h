/*
 * pg_allocator.h
 *	  The algorithms' allocator inside the server.
 */
#ifndef RESCHED_PG_ALLOCATOR_H
#define RESCHED_PG_ALLOCATOR_H

#include "algo/value/allocator.h"

/* Allocates in CurrentMemoryContext, and is cancelled by the server's interrupts. */
extern const Allocator pg_allocator;

#endif
