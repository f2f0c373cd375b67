/*
 * pipeline.h
 *	  Choosing cards by filters, a sort and a bind.
 *
 * Only cards that fit enter the pipeline, so no strategy can offer one that
 * the guard would refuse.
 */
#ifndef RESCHED_ALGO_GPU_PIPELINE_H
#define RESCHED_ALGO_GPU_PIPELINE_H

#include "algo/gpu/gpu.h"

typedef struct Ordinals
{
	int *items;
	int count;
} Ordinals;

/* All zeros is no hint. */
typedef struct CardHints
{
	Ordinals numa;		   /* the nodes that are local; none means all */
	Ordinals keep;		   /* cards to use again, best first */
	const Ordinals *among; /* the other cards that may be used, or NULL for all */
} CardHints;

typedef struct CardList
{
	const Card **items;
	int count;
} CardList;

typedef struct CardJob
{
	const Env *env;
	const Cards *cards; /* measured */
	const CardRequest *request;
	CardHints hints;
	bool affinity_required;
} CardJob;

/* Lowest first. */
typedef struct CardKey
{
	Amount first;
	Amount second;
} CardKey;

typedef enum CardStage
{
	STAGE_FILTER,
	STAGE_SORT,
	STAGE_BIND
} CardStage;

typedef struct CardStrategy CardStrategy;

/* Only the function of its stage is set. */
struct CardStrategy
{
	const char *name;
	const char *description;
	bool (*filter)(const CardStrategy *self, const CardJob *job, const Card *card);
	CardKey (*sort)(const CardStrategy *self, const CardJob *job, const Card *card);

	/*
	 * Adds the request's cards to "chosen", or returns false.  "sorted" has
	 * enough.  "kept" is the cards to use again that fit, filtered out or not.
	 */
	bool (*bind)(const CardJob *job, CardList sorted, CardList kept, CardList *chosen);
};

typedef struct CardPipeline
{
	const CardStrategy **filters;
	int filter_count;
	const CardStrategy *sort;
	const CardStrategy *bind;
} CardPipeline;

/* The pipeline for cards of one model, or for any cards if that is NULL. */
typedef CardPipeline (*CardPipelineFor)(const char *model, const void *context);

/* The request's cards in the order picked, or NULL if the strategies find none. */
extern CardPick *card_pipeline_run(const CardJob *job, CardPipelineFor pipeline_for, const void *context);

extern bool ordinals_contain(Ordinals ordinals, int ordinal);

/* An empty list with room for all the job's cards. */
extern CardList card_list_create(const CardJob *job);
extern bool card_list_contains(CardList list, const Card *card);

/* Adds the cards of "from" that the list lacks, in order, until it has "most". */
extern void card_list_fill(CardList *list, CardList from, int most);

#endif
