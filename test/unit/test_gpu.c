/*
 * test_gpu.c
 *	  Choosing the GPUs of one instance.
 */
#include "check.h"
#include "algo/gpu/gpu.h"

#define CARDS 8
#define MODELS 10000

static int cancel_checks;

static void
count_cancel_check(void)
{
	cancel_checks++;
}

static void
a_long_list_of_models_can_be_cancelled(void)
{
	Env env = {.resize = test_env.resize, .check_cancel = count_cancel_check};
	Cards cards = {env_alloc(&env, CARDS, sizeof(Card)), CARDS, CARDS};
	Models models = {env_alloc(&env, MODELS, sizeof(char *)), MODELS, &env};

	for (int i = 0; i < CARDS; i++)
		cards.items[i] = (Card){.ordinal = i, .model = "x", .healthy = true, .free_share = AMOUNT_ONE};
	for (int i = 0; i < MODELS; i++)
		models.names[i] = "m";
	CHECK(cards_choose(&env, &cards, &(CardRequest){.count = 1, .share = AMOUNT_ONE, .models = models}) == NULL);
	CHECK(cancel_checks >= CARDS * MODELS / 1000);
}

int
main(void)
{
	RUN(a_long_list_of_models_can_be_cancelled);
	return check_done();
}
