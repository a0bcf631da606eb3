// The same work in controller-runtime: add the finalizer, then write the status.
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const finalizer = "finalizer.cloudnative.tw"

// As many writers as the floor has.
const concurrency = 16

type reconciler struct {
	client.Client
}

func newVM() *unstructured.Unstructured {
	vm := &unstructured.Unstructured{}
	vm.SetAPIVersion("cloudnative.tw/v1alpha1")
	vm.SetKind("VirtualMachine")
	return vm
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	vm := newVM()
	if err := r.Get(ctx, request.NamespacedName, vm); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := vm.DeepCopy()
	if controllerutil.AddFinalizer(vm, finalizer) {
		if err := r.Patch(ctx, vm, client.MergeFrom(before)); err != nil {
			return ctrl.Result{}, err
		}
	}
	if phase, _, _ := unstructured.NestedString(vm.Object, "status", "phase"); phase == "Active" {
		return ctrl.Result{}, nil
	}
	patch, err := json.Marshal(map[string]any{"status": active()})
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.Status().Patch(ctx, vm, client.RawPatch(types.MergePatchType, patch))
}

// The status of ../status.py.
func active() map[string]any {
	now := time.Now().UTC().Format(time.RFC3339)
	id := make([]byte, 8)
	rand.Read(id)
	ready := map[string]any{
		"type":               "Ready",
		"status":             "True",
		"reason":             "Running",
		"message":            "",
		"observedGeneration": 1,
		"lastTransitionTime": now,
	}
	return map[string]any{
		"phase":              "Active",
		"observedGeneration": 1,
		"conditions":         []any{ready},
		"lastUpdateTime":     now,
		"server":             map[string]any{"id": hex.EncodeToString(id), "state": "running"},
		"host":               "default",
	}
}

func serveVMs(manager ctrl.Manager) error {
	// Without the predicate, the event of the first write would bring a third from a stale cache.
	return ctrl.NewControllerManagedBy(manager).
		For(newVM()).
		WithEventFilter(predicate.GenerationChangedPredicate{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency}).
		Complete(reconciler{manager.GetClient()})
}

func main() {
	ctrl.SetLogger(logr.Discard())
	config := ctrl.GetConfigOrDie()
	config.QPS = -1 // No other contender limits its own rate.
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if os.Getenv("JOB") == "apps" {
		err = serveApps(manager)
	} else {
		err = serveVMs(manager)
	}
	if err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
