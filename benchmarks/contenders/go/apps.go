// The ordinary operator in controller-runtime: typed children, Owns and CreateOrUpdate.
package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const port = 8080

type AppSpec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
}

type AppStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	ReadyReplicas      int32  `json:"readyReplicas"`
	Endpoint           string `json:"endpoint,omitempty"`
}

type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AppSpec   `json:"spec"`
	Status            AppStatus `json:"status"`
}

type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []App `json:"items"`
}

func (app *App) DeepCopyObject() runtime.Object {
	copied := *app
	app.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (list *AppList) DeepCopyObject() runtime.Object {
	copied := *list
	copied.Items = make([]App, len(list.Items))
	for index := range list.Items {
		copied.Items[index] = *list.Items[index].DeepCopyObject().(*App)
	}
	return &copied
}

type appReconciler struct {
	client.Client
}

func (r appReconciler) ensure(ctx context.Context, app *App, child client.Object, set func()) error {
	child.SetName(app.Name)
	child.SetNamespace(app.Namespace)
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		set()
		return ctrl.SetControllerReference(app, child, r.Scheme())
	})
	return err
}

// It sets single fields, so that the API server's defaults are no difference.
func setPods(app *App, deployment *appsv1.Deployment) {
	labels := map[string]string{"app": app.Name}
	deployment.Spec.Replicas = &app.Spec.Replicas
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	deployment.Spec.Template.Labels = labels
	pod := &deployment.Spec.Template.Spec
	if len(pod.Containers) == 0 {
		pod.Containers = []corev1.Container{{Name: "app"}}
	}
	secret := corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}
	pod.Containers[0].Image = app.Spec.Image
	pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, Protocol: "TCP"}}
	pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &secret}}
}

func (r appReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &App{}
	if err := r.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	secret, deployment, service := &corev1.Secret{}, &appsv1.Deployment{}, &corev1.Service{}
	if err := r.ensure(ctx, app, secret, func() {
		dsn := fmt.Sprintf("postgresql://%s.databases.example.com/app", app.Name)
		secret.Data = map[string][]byte{"DSN": []byte(dsn)}
	}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.ensure(ctx, app, deployment, func() { setPods(app, deployment) }); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.ensure(ctx, app, service, func() {
		service.Spec.ClusterIP = "None"
		service.Spec.Selector = map[string]string{"app": app.Name}
		if len(service.Spec.Ports) == 0 {
			service.Spec.Ports = []corev1.ServicePort{{}}
		}
		service.Spec.Ports[0].Port = port
	}); err != nil {
		return ctrl.Result{}, err
	}
	status := AppStatus{app.Generation, deployment.Status.ReadyReplicas, fmt.Sprint(app.Name, ":", port)}
	if status == app.Status {
		return ctrl.Result{}, nil
	}
	before := app.DeepCopyObject().(*App)
	app.Status = status
	return ctrl.Result{}, r.Status().Patch(ctx, app, client.MergeFrom(before))
}

func serveApps(manager ctrl.Manager) error {
	version := schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	manager.GetScheme().AddKnownTypes(version, &App{}, &AppList{})
	metav1.AddToGroupVersion(manager.GetScheme(), version)
	return ctrl.NewControllerManagedBy(manager).
		For(&App{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Owns(&corev1.Secret{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency}).
		Complete(appReconciler{manager.GetClient()})
}
