/*
 * card_pick.c
 *	  Choosing an instance's cards by the strategy in force.
 */
#include "postgres.h"

#include "ledger/card_pick.h"
#include "ledger/env.h"

void
gpu_strategy_check(const char *strategy)
{
	if (strategy != NULL && strcmp(strategy, "default") != 0 && strcmp(strategy, "canonical") != 0 &&
		strcmp(strategy, "deviceAffinity") != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU strategy \"%s\"", strategy),
				errhint("Use default, canonical or deviceAffinity."));
}

CardPick *
pick_cards(const Account *account, const CardRequest *request, const char *strategy)
{
	return cards_choose(&server_env, &account->devices.cards, request);
}
