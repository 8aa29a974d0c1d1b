// Containers and callables that are safe under longjmp: none has a destructor.
#pragma once

#include "helios/pg/postgres.hpp"

namespace helios {

// Constructs an object in the current memory context, which owns it from then on.
template <typename T, typename... Arguments>
T* make(Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
    return new (palloc(sizeof(T))) T{std::forward<Arguments>(arguments)...};
}

template <typename T>
T* make_array(size_t count) {
    return static_cast<T*>(palloc0(count * sizeof(T)));
}

// A growable array. It lives in the memory context that is current at its first insertion.
template <typename T>
class Vec {
public:
    Vec() = default;
    Vec(std::initializer_list<T> items) { append(items); }
    Vec(const Vec& other) { append(other); }
    Vec(Vec&& other) noexcept { swap(other); }
    Vec& operator=(Vec other) noexcept {
        swap(other);
        return *this;
    }
    ~Vec() = default;

    T& push(T item) {
        if (size_ == capacity_) grow();
        return *new (items_ + size_++) T(std::move(item));
    }
    template <typename Range>
    void append(const Range& items) {
        for (const auto& item : items) push(item);
    }
    void truncate(int size) { size_ = size; }
    template <typename Predicate>
    void erase_if(Predicate predicate) {
        size_ = static_cast<int>(std::remove_if(begin(), end(), predicate) - begin());
    }
    bool contains(const T& item) const { return std::find(begin(), end(), item) != end(); }
    void push_unique(const T& item) {
        if (!contains(item)) push(item);
    }

    int size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* begin() const { return items_; }
    T* end() const { return items_ + size_; }
    T& back() const { return items_[size_ - 1]; }
    T& operator[](int index) const { return items_[index]; }

private:
    void swap(Vec& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }
    void grow() {
        static_assert(std::is_trivially_destructible_v<T>);
        capacity_ = std::max(4, 2 * capacity_);
        const size_t bytes = capacity_ * sizeof(T);
        items_ = static_cast<T*>(items_ ? repalloc_huge(static_cast<void*>(items_), bytes) : palloc(bytes));
    }

    T* items_ = nullptr;
    int size_ = 0;
    int capacity_ = 0;
};

// A borrowed callable, valid as long as what it was made from.
template <typename Signature>
class Fn;

template <typename Result, typename... Arguments>
class Fn<Result(Arguments...)> {
public:
    template <typename Callable>
        requires(!std::is_same_v<Callable, Fn> && std::is_invocable_r_v<Result, const Callable&, Arguments...>)
    Fn(const Callable& callable)  // NOLINT(google-explicit-constructor)
        : object_(&callable), call_([](const void* object, Arguments... arguments) -> Result {
              return (*static_cast<const Callable*>(object))(std::forward<Arguments>(arguments)...);
          }) {}

    Result operator()(Arguments... arguments) const { return call_(object_, std::forward<Arguments>(arguments)...); }

private:
    const void* object_;
    Result (*call_)(const void*, Arguments...);
};

// Runs `work` with `context` current. After an error, the abort restores the context.
template <typename Work>
auto in_context(MemoryContext context, Work work) {
    MemoryContext outer = MemoryContextSwitchTo(context);
    if constexpr (std::is_void_v<decltype(work())>) {
        work();
        MemoryContextSwitchTo(outer);
    } else {
        auto result = work();
        MemoryContextSwitchTo(outer);
        return result;
    }
}

// `name` must be a string constant.
inline MemoryContext new_context(const char* name, MemoryContext parent = CurrentMemoryContext) {
    return AllocSetContextCreateInternal(parent, name, ALLOCSET_DEFAULT_SIZES);
}

// Runs `work` in a memory context that is freed afterwards.
template <typename Work>
void with_scratch_memory(Work work) {
    MemoryContext scratch = new_context("helios scratch");
    in_context(scratch, work);
    MemoryContextDelete(scratch);
}

char* format_packed(fmt::string_view pattern, fmt::format_args arguments);

// Formats into the current memory context.
template <typename... Arguments>
char* format(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    return format_packed(pattern, fmt::make_format_args(arguments...));
}

const char* join(const Vec<const char*>& parts, const char* separator);

}  // namespace helios
