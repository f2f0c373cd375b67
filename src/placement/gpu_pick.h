/*
 * gpu_pick.h
 *	  Choosing an instance's cards by the strategy in force.
 */
#ifndef RESCHED_PLACEMENT_GPU_PICK_H
#define RESCHED_PLACEMENT_GPU_PICK_H

#include "algo/gpu/pipeline.h"
#include "tables/read/key_timeline.h"

/* Refuses a name that is neither "default" nor a bind's.  NULL is the default. */
extern void gpu_strategy_check(const char *strategy);

extern bool gpu_strategy_is_default(const char *strategy);

/* The bind that the strategy, or else the settings, give cards of the model; NULL for the default choice. */
extern const char *gpu_bind_in_force(const char *strategy, const char *model);

/* Does the strategy come to the default choice, which takes the fullest cards? */
extern bool gpu_strategy_is_unset(const char *strategy);

/*
 * The request's cards in the order picked, or NULL if the strategy finds none.
 * A NULL strategy is the default, as the settings have it.  The cards must
 * have been measured.
 */
extern CardPick *pick_cards(const Account *account, const CardRequest *request, const char *strategy);

/* The same, with the caller's say in which cards. */
extern CardPick *pick_cards_with_hints(const Account *account, const CardRequest *request, const char *strategy,
									   CardHints hints);

extern const char *card_stage_name(CardStage stage);

#endif
