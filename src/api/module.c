/*
 * module.c
 *	  Loading the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "guard/transaction.h"
#include "ledger/card_settings.h"
#include "ledger/strategies.h"

PG_MODULE_MAGIC;

void _PG_init(void);

void
_PG_init(void)
{
	transaction_watch();
	card_settings_define();
	strategies_define_settings();
#if PG_VERSION_NUM >= 150000
	MarkGUCPrefixReserved("resched");
#else
	EmitWarningsOnPlaceholders("resched");
#endif
}
