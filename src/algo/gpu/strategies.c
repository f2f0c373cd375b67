/*
 * strategies.c
 *	  The filters, sorts and binds that are built in.
 *
 * To add one, write its function and give it a row in its stage's table.
 */
#include "algo/gpu/strategies.h"

#include "algo/gpu/affinity.h"

static bool
is_local(const CardJob *job, const Card *card)
{
	return job->hints.numa.count == 0 || card->numa < 0 || ordinals_contain(job->hints.numa, card->numa);
}

static bool
filter_local(const CardStrategy *self, const CardJob *job, const Card *card)
{
	(void) self;
	return is_local(job, card);
}

static bool
filter_memory(const CardStrategy *self, const CardJob *job, const Card *card)
{
	(void) self;
	return job->request->memory == 0 || card->memory == MEMORY_UNKNOWN || card->free_memory >= job->request->memory;
}

static CardKey
sort_memory(const CardStrategy *self, const CardJob *job, const Card *card)
{
	(void) self;
	return job->request->memory == 0 ? (CardKey){0, 0} : (CardKey){!is_local(job, card), card->free_memory};
}

static CardKey
sort_fullest(const CardStrategy *self, const CardJob *job, const Card *card)
{
	(void) self;
	(void) job;
	return (CardKey){card->free_share, card->free_memory};
}

static const CardStrategy filters[] = {
	{"canonical", "keeps the cards on the hinted NUMA nodes", .filter = filter_local},
	{"gpu-memory", "keeps the cards with enough free memory", .filter = filter_memory},
	{0},
};

static const CardStrategy sorts[] = {
	{"gpu-memory", "if memory is asked for: local cards first, then least free memory", .sort = sort_memory},
	{"fullest", "least free share first, then least free memory", .sort = sort_fullest},
	{0},
};

static const CardStrategy binds[] = {
	{"canonical", "takes the kept cards, then the first in order", .bind = bind_in_order},
	{"deviceAffinity", "takes the linked groups that match the request best", .bind = bind_by_affinity},
	{"tightest", "as canonical, but inside the tightest group that has enough", .bind = bind_in_tightest_group},
	{0},
};

const CardStrategy *
card_strategies(CardStage stage)
{
	return stage == STAGE_FILTER ? filters : stage == STAGE_SORT ? sorts : binds;
}

const CardStrategy *
card_strategy_named(CardStage stage, const char *name)
{
	for (const CardStrategy *strategy = card_strategies(stage); strategy->name != NULL; strategy++)
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	return NULL;
}
