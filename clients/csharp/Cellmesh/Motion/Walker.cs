#nullable enable

namespace Cellmesh.Motion
{
    using System;

    // This is a port of the server's crates/walker, and a prediction is exact only if the two agree to the bit. So a step takes
    // floats, works in doubles in the same order as the server, and rounds its result to floats. clients/vectors/walker.json
    // checks the agreement.

    /// <summary>A round body that walks at one speed, slides along walls, and is blocked by other bodies.</summary>
    public readonly struct Walker
    {
        /// <summary>
        /// A step is cut into parts of at most half the radius, so that it passes through nothing. A step that would take more
        /// parts than this is shortened.
        /// </summary>
        private const double PartsMax = 64;
        private const double RadiusMin = 0.05;
        private const double RadiusMax = 4;

        /// <summary>Give it the same numbers as the server's walker has.</summary>
        public Walker(float speed, float radius)
        {
            Speed = speed;
            Radius = radius;
        }

        /// <summary>In metres a second.</summary>
        public float Speed { get; }

        /// <summary>In metres, from 0.05 to 4.</summary>
        public float Radius { get; }

        /// <summary>
        /// Where the walker is after some seconds of walking, with the same height and facing. A direction that is shorter than
        /// 1 is slower, and a longer one is no faster. A walker that overlaps one of the bodies can get out, and no further in.
        /// </summary>
        public Position Step(
            Position position, (float X, float Z) direction, float seconds, WallGrid walls, ReadOnlySpan<Circle> bodies = default)
        {
            var start = new Point(position.X, position.Z);
            var heading = new Point(direction.X, direction.Z);
            var radius = Math.Clamp(Radius, RadiusMin, RadiusMax);
            var partMax = radius / 2;

            var length = heading.Length;
            var wanted = Math.Min(length, 1) * Speed * seconds;
            if (!double.IsFinite(wanted) || !double.IsFinite(length) || wanted <= 0) return position;

            var distance = Math.Min(wanted, PartsMax * partMax);
            var parts = Math.Ceiling(distance / partMax);
            var part = heading * (distance / parts / length);

            var obstacles = new Obstacles(start, radius, walls, bodies);
            var at = start;
            for (var done = 0; done < parts; done++)
            {
                if (obstacles.PushedClear(at + part) is not Point clear) break;
                at = clear;
            }
            return new Position(at.X, position.Y, at.Z, position.Facing);
        }
    }
}
