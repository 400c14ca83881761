#include <iostream>
#include <mutex>
#include <thread>

#define FRAME __attribute__((noinline, noclone))

namespace shop {
volatile long sum;
std::mutex till;

template <typename Count> struct Session {
	FRAME void hot()
	{
		for (Count i = 0; i < 3000000; i++)
			sum = sum + i;
	}

	FRAME void serve()
	{
		hot();
		sum = 0;
	}
};

FRAME void pay()
{
	std::lock_guard<std::mutex> guard(till);
	sum = 1;
}
} // namespace shop

int main()
{
	shop::till.lock();
	std::thread payer(shop::pay);
	std::cout << "ready" << std::endl;
	for (shop::Session<long> s;;)
		s.serve();
}
