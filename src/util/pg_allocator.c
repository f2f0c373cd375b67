/*
 * pg_allocator.c
 *	  The algorithms' allocator inside the server.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "util/pg_allocator.h"

static void *
server_resize(void *block, size_t size)
{
	if (block == NULL)
		return palloc_extended(size, MCXT_ALLOC_HUGE);
	return repalloc_huge(block, size);
}

static void
server_check_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
}

const Allocator pg_allocator = {server_resize, server_check_cancel, pfree};
