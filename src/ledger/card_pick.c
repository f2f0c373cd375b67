/*
 * card_pick.c
 *	  Choosing an instance's cards by the strategy in force.
 */
#include "postgres.h"

#include "ledger/card_pick.h"
#include "ledger/env.h"

CardPick *
pick_cards(const Account *account, const CardRequest *request, const char *strategy)
{
	return cards_choose(&server_env, &account->devices.cards, request);
}
