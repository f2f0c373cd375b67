/*
 * module.c
 *	  Loading the library.
 */
#include "postgres.h"

#include "fmgr.h"

#include "guard/transaction.h"

PG_MODULE_MAGIC;

void _PG_init(void);

void
_PG_init(void)
{
	transaction_watch();
}
