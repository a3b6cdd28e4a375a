# Hooks on a runner's classes and methods.
#
# They are TracePoints, where a prepended module would be more usual. That would put its frames into the backtraces
# that these runners print, and recurse for ever under a plugin that wraps the same method by an alias.

module Testfence
  module Hooks
    # A class may have its own `name`.
    NAME = Module.instance_method(:name)

    # For each class that has yet to be defined, the method that shows it to be complete and what to do then.
    @awaited = {}
    @watch = TracePoint.new(:end) do |point|
      definition = point.self
      Testfence.attempt { offer(definition) }
    end

    class << self
      # Yields the class with this name once it has this method of its own, which it may have already.
      def once_defined(name, method, &block)
        @awaited[name] = [method, block]
        @watch.enable unless @watch.enabled?
        loaded = name.split("::").reduce(Object) do |outer, inner|
          outer.const_get(inner, false) if outer&.const_defined?(inner, false) && !outer.autoload?(inner)
        end
        offer(loaded) if loaded
      end

      # Calls `before` with the receiver as a method starts, on any thread, and `after` with the result too as it ends.
      def around(owner, name, before: nil, after: nil)
        method = owner.instance_method(name)
        method = method.super_method while method.owner != owner && method.super_method
        # Ruby 2.6 takes only one TracePoint for a method.
        trace = TracePoint.new(:call, :return) do |point|
          receiver = point.self
          if point.event == :call
            Testfence.attempt { before&.call(receiver) }
          else
            result = point.return_value
            Testfence.attempt { after&.call(receiver, result) }
          end
        end
        trace.enable(target: method)
      end

      private

      def offer(definition)
        name = NAME.bind(definition).call
        method, block = @awaited[name]
        return unless method
        return unless definition.method_defined?(method, false) || definition.private_method_defined?(method, false)

        @awaited.delete(name)
        block.call(definition)
      end
    end
  end
end
