/*
 * card_function.h
 *	  A user's SQL function as a filter or a sort of cards.
 */
#ifndef RESCHED_LEDGER_CARD_FUNCTION_H
#define RESCHED_LEDGER_CARD_FUNCTION_H

#include "core/card_pipeline.h"

/* Refuses a function that is missing, has the wrong signature, or may not be run by the current user. */
extern const CardStrategy *card_function(CardStage stage, const char *name, Datum instance);

#endif
