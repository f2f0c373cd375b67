/*
 * pipeline.c
 *	  Choosing cards by filters, a sort and a bind.
 *
 * Each card passes the filters of its own model.  The survivors of the best
 * model asked for are then sorted and bound; if that fails, the next model's
 * join them, and so on.
 */
#include "algo/gpu/pipeline.h"

#include <stdlib.h>

typedef struct Sorted
{
	const Card *card;
	int rank;
	CardKey key;
} Sorted;

bool
ordinals_contain(Ordinals ordinals, int ordinal)
{
	for (int i = 0; i < ordinals.count; i++)
		if (ordinals.items[i] == ordinal)
			return true;
	return false;
}

CardList
card_list_create(const CardJob *job)
{
	return (CardList){env_alloc(job->env, job->cards->count, sizeof(Card *)), 0};
}

bool
card_list_contains(CardList list, const Card *card)
{
	for (int i = 0; i < list.count; i++)
		if (list.items[i] == card)
			return true;
	return false;
}

void
card_list_fill(CardList *list, CardList from, int most)
{
	for (int i = 0; i < from.count && list->count < most; i++)
		if (!card_list_contains(*list, from.items[i]))
			list->items[list->count++] = from.items[i];
}

static bool
same_model(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Those that the hints name, in their order, and then those that the request's pins do. */
static CardList
kept_cards(const CardJob *job)
{
	const Ordinals *keep = &job->hints.keep;
	CardList kept = card_list_create(job);

	for (int k = 0; k <= keep->count; k++)
	{
		job->env->check_cancel();
		for (int i = 0; i < job->cards->count; i++)
		{
			const Card *card = &job->cards->items[i];
			bool named = k < keep->count ? card->ordinal == keep->items[k] : card_is_kept(card, job->request);

			if (named && card_fits(card, job->request) && !card_list_contains(kept, card))
				kept.items[kept.count++] = card;
		}
	}
	return kept;
}

static bool
is_offered(const CardJob *job, CardList kept, const Card *card)
{
	return card_fits(card, job->request) && (job->hints.among == NULL || card_list_contains(kept, card) ||
											 ordinals_contain(*job->hints.among, card->ordinal));
}

static bool
passes_filters(const CardJob *job, const CardPipeline *pipeline, const Card *card)
{
	for (int i = 0; i < pipeline->filter_count; i++)
		if (!pipeline->filters[i]->filter(pipeline->filters[i], job, card))
			return false;
	return true;
}

static CardList
filter_cards(const CardJob *job, CardList kept, CardPipelineFor pipeline_for, const void *context)
{
	CardList survivors = card_list_create(job);
	CardPipeline pipeline = {0};
	const Card *previous = NULL;

	for (int i = 0; i < job->cards->count; i++)
	{
		const Card *card = &job->cards->items[i];

		job->env->check_cancel();
		if (!is_offered(job, kept, card))
			continue;
		if (previous == NULL || !same_model(previous->model, card->model))
			pipeline = pipeline_for(card->model, context);
		previous = card;
		if (passes_filters(job, &pipeline, card))
			survivors.items[survivors.count++] = card;
	}
	return survivors;
}

static int
compare_sorted(const void *a, const void *b)
{
	const Sorted *one = a;
	const Sorted *other = b;

	if (one->rank != other->rank)
		return one->rank < other->rank ? -1 : 1;
	if (one->key.first != other->key.first)
		return one->key.first < other->key.first ? -1 : 1;
	if (one->key.second != other->key.second)
		return one->key.second < other->key.second ? -1 : 1;
	return one->card->ordinal < other->card->ordinal ? -1 : 1;
}

static void
sort_cards(const CardJob *job, const CardStrategy *strategy, CardList pool)
{
	Sorted *sorted = env_alloc(job->env, pool.count, sizeof(Sorted));

	for (int i = 0; i < pool.count; i++)
	{
		const Card *card = pool.items[i];

		sorted[i] = (Sorted){card, card_model_rank(card, &job->request->models), strategy->sort(strategy, job, card)};
	}
	qsort(sorted, pool.count, sizeof(Sorted), compare_sorted);
	for (int i = 0; i < pool.count; i++)
		pool.items[i] = sorted[i].card;
}

/* The best model asked for that the pool has.  If none is asked for, the pool's only model, or NULL. */
static const char *
leading_model(const Models *models, CardList pool)
{
	const Card *leader = pool.items[0];

	for (int i = 1; i < pool.count; i++)
	{
		if (models->count == 0 && !same_model(pool.items[i]->model, leader->model))
			return NULL;
		if (card_model_rank(pool.items[i], models) < card_model_rank(leader, models))
			leader = pool.items[i];
	}
	return leader->model;
}

/* Adds the survivors of one model, and kept cards of any.  Returns whether the pool grew. */
static bool
widen_pool(const CardJob *job, CardList survivors, CardList kept, int rank, CardList *pool)
{
	int before = pool->count;

	for (int i = 0; i < survivors.count; i++)
	{
		const Card *card = survivors.items[i];

		if (rank == (card_list_contains(kept, card) ? 0 : card_model_rank(card, &job->request->models)))
			pool->items[pool->count++] = card;
	}
	return pool->count > before;
}

static CardPick *
charge_cards(const CardJob *job, CardList chosen)
{
	CardPick *picks = env_alloc(job->env, chosen.count, sizeof(CardPick));

	for (int i = 0; i < chosen.count; i++)
		picks[i] = card_charge(chosen.items[i], job->request);
	return picks;
}

CardPick *
card_pipeline_run(const CardJob *job, CardPipelineFor pipeline_for, const void *context)
{
	const Models *models = &job->request->models;
	CardList kept = kept_cards(job);
	CardList survivors = filter_cards(job, kept, pipeline_for, context);
	CardList pool = card_list_create(job);

	for (int rank = 0; pool.count < survivors.count; rank++)
	{
		CardPipeline pipeline;
		CardList chosen;

		job->env->check_cancel();
		if (!widen_pool(job, survivors, kept, rank, &pool) || pool.count < job->request->count)
			continue;
		pipeline = pipeline_for(leading_model(models, pool), context);
		chosen = card_list_create(job);
		sort_cards(job, pipeline.sort, pool);
		if (pipeline.bind->bind(job, pool, kept, &chosen))
			return charge_cards(job, chosen);
	}
	return NULL;
}
