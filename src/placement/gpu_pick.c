/*
 * gpu_pick.c
 *	  Choosing an instance's cards by the strategy in force.
 */
#include "postgres.h"

#include "algo/gpu/affinity.h"
#include "algo/gpu/strategies.h"
#include "placement/gpu_guc.h"
#include "placement/gpu_pick.h"
#include "placement/gpu_user_function.h"
#include "util/palloc_allocator.h"

#define DEFAULT_STRATEGY "default"

/* What the pipelines of one choice are made from, beside the settings. */
typedef struct Asked
{
	Datum instance;
	const char *bind; /* or NULL */
} Asked;

/* Katalyst's default, which fills the stages that the settings leave out. */
static const CardSettings katalyst = {"canonical/gpu-memory", "gpu-memory", "canonical", DEFAULT_STRATEGY};

/* For cards of which the settings say nothing: tkestack's order, kept inside a linked group. */
static const CardSettings unset = {"canonical", "fullest", "tightest", DEFAULT_STRATEGY};

const char *
card_stage_name(CardStage stage)
{
	return stage == STAGE_FILTER ? "filter" : stage == STAGE_SORT ? "sort" : "bind";
}

bool
gpu_strategy_is_default(const char *strategy)
{
	return strategy == NULL || strcmp(strategy, DEFAULT_STRATEGY) == 0;
}

const char *
gpu_bind_in_force(const char *strategy, const char *model)
{
	return gpu_strategy_is_default(strategy) ? card_settings_for(model).bind : strategy;
}

bool
gpu_strategy_is_unset(const char *strategy)
{
	return gpu_strategy_is_default(strategy) && card_settings_are_empty();
}

static char *
strategy_names(CardStage stage)
{
	StringInfoData names;

	initStringInfo(&names);
	for (const CardStrategy *strategy = card_strategies(stage); strategy->name != NULL; strategy++)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", strategy->name);
	return names.data;
}

void
gpu_strategy_check(const char *strategy)
{
	if (!gpu_strategy_is_default(strategy) && card_strategy_named(STAGE_BIND, strategy) == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU strategy \"%s\"", strategy),
				errhint("Use one of " DEFAULT_STRATEGY ", %s.", strategy_names(STAGE_BIND)));
}

static const CardStrategy *
find_strategy(CardStage stage, const char *name, const char *setting, Datum instance)
{
	const CardStrategy *strategy = card_strategy_named(stage, name);

	if (strategy != NULL)
		return strategy;
	if (stage == STAGE_BIND || strchr(name, '.') == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU %s \"%s\"", card_stage_name(stage), name),
				errhint("In %s, use one of %s%s.",
						setting,
						strategy_names(stage),
						stage == STAGE_BIND ? "" : ", or a function with its schema"));
	return card_function(stage, name, instance);
}

static void
find_filters(CardPipeline *pipeline, const char *names, Datum instance)
{
	int room = 0;

	do
	{
		size_t length = strcspn(names, "/");

		pipeline->filters =
			env_reserve(&server_env, pipeline->filters, pipeline->filter_count, &room, sizeof(CardStrategy *));
		pipeline->filters[pipeline->filter_count++] =
			find_strategy(STAGE_FILTER, pnstrdup(names, length), "resched.gpu_filters", instance);
		names += length;
	} while (*names++ != '\0');
}

static CardPipeline
pipeline_for(const char *model, const void *context)
{
	const Asked *asked = context;
	CardSettings set = asked->bind != NULL ? (CardSettings){.bind = asked->bind} : card_settings_for(model);
	CardPipeline pipeline = {0};

	if (set.filters == NULL && set.sort == NULL && set.bind == NULL && set.allocation == NULL)
		set = unset;
	if (!gpu_strategy_is_default(set.allocation))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown GPU allocation strategy \"%s\"", set.allocation),
				errhint("In resched.gpu_allocation, use " DEFAULT_STRATEGY "."));
	find_filters(&pipeline, set.filters != NULL ? set.filters : katalyst.filters, asked->instance);
	pipeline.sort =
		find_strategy(STAGE_SORT, set.sort != NULL ? set.sort : katalyst.sort, "resched.gpu_sort", asked->instance);
	pipeline.bind =
		find_strategy(STAGE_BIND, set.bind != NULL ? set.bind : katalyst.bind, "resched.gpu_bind", asked->instance);
	return pipeline;
}

CardPick *
pick_cards_with_hints(const Account *account, const CardRequest *request, const char *strategy, CardHints hints)
{
	bool required =
		request->affinity == AFFINITY_AS_SET ? gpu_affinity_required : request->affinity == AFFINITY_REQUIRED;
	CardJob job = {&server_env, &account->devices.cards, request, hints, required};
	Asked asked = {account->key[0], gpu_strategy_is_default(strategy) ? NULL : strategy};

	gpu_strategy_check(strategy);
	return card_pipeline_run(&job, pipeline_for, &asked);
}

CardPick *
pick_cards(const Account *account, const CardRequest *request, const char *strategy)
{
	const Cards *cards = &account->devices.cards;

	/* The pipeline would come to the same cards, and book() asks this of every instance. */
	if (request->count == 0 ||
		(gpu_strategy_is_unset(strategy) && (request->count == 1 || !cards_have_topology(cards))))
		return cards_choose(&server_env, cards, request);
	return pick_cards_with_hints(account, request, strategy, (CardHints){0});
}
